"""Reads a report: its data, or the page itself in a browser."""

import base64
import json
import re
import zlib
from contextlib import contextmanager

import numpy as np

import mlflow_detmetrics as dm
from tests.support.browser import chromium_page


def data_of(page):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])


def column(packed):
    planes = np.frombuffer(zlib.decompress(base64.b64decode(packed)), np.uint8).reshape(4, -1)
    numbers = planes.T.copy().view("<u4").ravel().astype(np.int64)
    return (numbers >> 1) ^ -(numbers & 1)


def plain(text):
    """Without the marks that keep a name's direction to itself."""
    return " ".join(re.sub("[\u2068\u2069]", "", text).split())


class Explorer:
    """A report as its reader has it. `root` is a page, or MLflow's frame."""

    def __init__(self, root):
        self.root, self.locator = root, root.locator
        root.locator("body[aria-busy=false]").wait_for()

    def button(self, name, within="body"):
        return self.locator(within).get_by_role("button", name=name, exact=True).first

    def text(self, selector):
        return plain(self.locator(selector).first.text_content())

    def go(self, section):
        self.button(section, "nav").click()

    def set_threshold(self, score, scope="for all classes"):
        options = self.locator("#scope option").all_text_contents()
        self.locator("#scope").select_option(index=list(map(plain, options)).index(scope))
        self.locator("#score").fill(str(score))
        self.locator("#score").press("Enter")

    def filter(self, **filters):
        self.locator("#filters details").evaluate("details => details.open = true")
        for name, value in filters.items():
            field = self.locator(f"#filters [name={name}]")
            field.fill(value) if name == "file" else field.select_option(label=value)

    def shown(self):
        """The file name on each tile, through all pages."""
        names = []
        while True:
            names += self.locator(".tile:is(#gallery *)").evaluate_all(
                "tiles => tiles.map((tile) => tile.dataset.image)"
            )
            if not self.locator("#later").is_enabled():
                return names
            self.locator("#later").dispatch_event("click")


@contextmanager
def explorer_of(result, folder, *, width=1200, height=800, **options):
    """The bare file. It must ask nothing of the network, and nothing may go wrong in it."""
    address = dm.write_report(result, folder / "report.html", **options).as_uri()
    requests, complaints = [], []
    with chromium_page(width=width, height=height) as page:
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", complaints.append)
        page.on("pageerror", complaints.append)
        page.goto(address)
        yield Explorer(page)
    assert [each for each in requests if not each.startswith("blob:")] == [address]
    assert complaints == []

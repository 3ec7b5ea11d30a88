"""Fills HTML templates, escaping every value."""

import html
import re
from functools import cache
from typing import Any

import jinja2

_CAPTION_STYLE = "margin: 0 0 6px; font: 0.87rem system-ui, sans-serif; opacity: 0.75"


def render(package: str, template: str, /, **values: Any) -> str:
    """From the folder `templates` of that package."""
    return _environment(package).get_template(template).render(values)


def with_caption(page: str, caption: str) -> str:
    """Any HTML page, with a line of text at its top."""
    start = re.search(r"<body\b[^>]*>", page, re.I) or re.search(r"<!doctype[^>]*>", page, re.I)
    at = start.end() if start else 0
    line = f'<p id="run" style="{_CAPTION_STYLE}">{html.escape(caption)}</p>'
    return page[:at] + line + page[at:]


@cache
def _environment(package: str) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )

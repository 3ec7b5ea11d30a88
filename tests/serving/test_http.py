"""One champion behind `mlflow models serve`, and what clients do to it."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from PIL import Image

from mlflow_detmetrics.serving.flavors import read_flavor
from mlflow_detmetrics.serving.package import Package
from mlflow_detmetrics.serving.trial import try_model
from mlflow_detmetrics.tracking.models import local_model
from tests.support.server import Server, gateway
from tests.support.serving import ask, encoded, served
from tests.tracking.runs import a_result

# It keeps the image in hand in itself, as frameworks do.
STATEFUL = """
import time

def load(weights):
    state = {}

    def detect(image):
        state["size"] = image.size
        time.sleep(0.01)
        if image.width == 13:
            raise KeyError("secret")
        return {"boxes": [[0, 0, *state["size"]]] * 2, "scores": [0.8, 0.2], "labels": [1, 1]}

    return detect
"""


def png(width=20, height=10, mode="RGB"):
    Image.new(mode, (width, height)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stateful")
    (code := folder / "stateful.py").write_text(STATEFUL)
    package = Package(local_model(code), read_flavor(f"{code}:load"), score_threshold=0.5)
    package.write(model := folder / "model")
    package.complete(model, try_model(model, [], []), a_result(), {1: 1})
    with served(str(model)) as url:
        yield url


@pytest.mark.parametrize(
    "body",
    [
        lambda images: {"inputs": images},
        lambda images: {"inputs": {"image": images}},
        lambda images: {"instances": images},
        lambda images: {"instances": [{"image": each} for each in images]},
        lambda images: {"dataframe_records": [{"image": each} for each in images]},
        lambda images: {"dataframe_split": {"columns": ["image"], "data": [[i] for i in images]}},
    ],
)
@pytest.mark.parametrize("widths", [[20], [20, 300]])
def test_each_of_mlflows_bodies_gets_a_row_for_each_image(url, body, widths):
    answer = requests.post(url, json=body([encoded(png(width)) for width in widths]))
    found = {"scores": [0.8], "labels": [1], "names": ["cat"]}
    assert answer.json()["predictions"] == [{"boxes": [[0, 0, w, 10]], **found} for w in widths]


def test_concurrent_requests_do_not_mix(url):
    def request(number):
        (row,) = ask(url, png(20 + number), score_threshold=[0.1, 0.5, 0.9][number % 3])
        return row["boxes"]

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(request, range(60)))
    assert answers == [[[0, 0, 20 + n, 10]] * (2 - n % 3) for n in range(60)]


def test_a_client_cannot_make_the_server_open_a_path_or_a_url(url, tmp_path):
    (file := tmp_path / "private.png").write_bytes(png())
    visits = []
    with gateway(Server(tmp_path), verdict=lambda request: visits.append(1) or 404) as address:
        for text in (str(file), file.as_uri(), f"{address}/photo.png"):
            for sent in (text, encoded(text.encode())):
                bodies = {"inputs": [sent]}, {"inputs": sent}, {"instances": [{"image": sent}]}
                assert {requests.post(url, json=body).status_code for body in bodies} == {400}
                table = {"data": f"image\n{sent}\n", "headers": {"Content-Type": "text/csv"}}
                assert requests.post(url, **table).status_code == 400
    assert visits == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\xff" * 500_000, "Image 1 is not a JPEG"),
        (png(3000, 3000)[:-2000], "Image 1 is damaged or cut short"),
        (png(20_000, 20_000, "1"), "Image 1 has 20,000 × 20,000 pixels"),
    ],
    ids=["no image", "cut short", "oversized"],
)
def test_a_bad_image_gets_a_short_400_and_the_server_goes_on(url, content, message):
    images = [encoded(png()), encoded(content)]
    for body in ({"inputs": images}, {"dataframe_records": [{"image": each} for each in images]}):
        answer = requests.post(url, json=body)
        assert (answer.status_code, len(answer.text) < 400) == (400, True)
        assert answer.json()["message"].startswith(message)
    assert ask(url, png())[0]["scores"] == [0.8]


def test_a_threshold_that_is_no_number_is_refused(url):
    body = json.dumps({"inputs": [encoded(png())], "params": {"score_threshold": float("nan")}})
    answer = requests.post(url, data=body, headers={"Content-Type": "application/json"})
    assert (answer.status_code, answer.json()["message"][:22]) == (400, "score_threshold is NaN")


def test_a_fault_of_the_model_is_not_blamed_on_the_client(url):
    answer = requests.post(url, json={"inputs": [encoded(png(13))]})
    assert answer.status_code == 500
    assert answer.json()["message"] == "The detector failed with KeyError."

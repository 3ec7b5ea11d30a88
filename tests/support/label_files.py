"""Writes small data sets in the formats that keep a file for each image."""

import contextlib
import tempfile
from pathlib import Path

from hypothesis import strategies as st
from PIL import Image

import mlflow_detmetrics as dm

SIZE = 200, 100
NAMES = ["cat", "traffic light", "crème brûlée"]
STEMS = ["7", "008", "a b", "café", "x_jpg.rf.1f"]

_boxes = st.tuples(st.integers(0, 90), st.integers(0, 40), st.integers(3, 99), st.integers(3, 50))
_objects = st.lists(st.tuples(st.sampled_from(NAMES), _boxes), min_size=1, max_size=3)
scenes = st.dictionaries(st.sampled_from(STEMS), _objects, min_size=1)
_words = [*"012,\0\ufeff", ".5", "0.25", "-1", "40", "1e308", "nan", "inf", "cat", "difficult"]
_lines = st.lists(st.sampled_from(_words), max_size=11).map(" ".join)
odd_text = st.lists(_lines, max_size=3).map("\n".join).map(str.encode) | st.binary(max_size=30)


def write(folder, files):
    """Text, bytes, or for a pair of numbers a blank photo of that size."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, tuple):
            Image.new("L", content).save(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


@contextlib.contextmanager
def scratch(files):
    with tempfile.TemporaryDirectory() as folder:
        yield write(Path(folder), files)


def scene_of(instances):
    scene = {}
    for image, label, box in zip(instances.image, instances.label, instances.boxes.T, strict=True):
        row = instances.classes.labels[label], tuple(box.round(6).tolist())
        scene.setdefault(instances.images.keys[image], []).append(row)
    return scene


def coco_truth(scene):
    """`scene` by way of COCO, with ids that are not the stems."""
    size = dict(zip(("width", "height"), SIZE, strict=True))
    images = [{"id": at, "file_name": f"{key}.jpg", **size} for at, key in enumerate(scene, 6)]
    objects = [
        {"image_id": at, "category_id": NAMES.index(name), "bbox": box}
        for at, rows in enumerate(scene.values(), 6)
        for name, box in rows
    ]
    return dm.read_truth({"images": images, "annotations": objects}, class_names=NAMES)


def box_at(place):
    """x, y, width and height at one of four places that do not overlap."""
    return [5 + 48 * place, 20, 40, 40]


def yolo_line(label, place, *rest):
    x, y, width, height = box_at(place)
    fractions = (
        (x + width / 2) / SIZE[0],
        (y + height / 2) / SIZE[1],
        width / SIZE[0],
        height / SIZE[1],
    )
    return " ".join(map(str, (label, *fractions, *rest))) + "\n"


def voc_xml(*objects, size=SIZE, extra=""):
    """`objects` are pairs of a name and a place."""
    text = f"<annotation>{extra}<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    for name, place in objects:
        x, y, width, height = box_at(place)
        corners = zip(("xmin", "ymin", "xmax", "ymax"), (x, y, x + width, y + height), strict=True)
        bounds = "".join(f"<{tag}>{value}</{tag}>" for tag, value in corners)
        text += f"<object><name>{name}</name><bndbox>{bounds}</bndbox></object>"
    return f"{text}</annotation>"


def coco_of(classes, labels, names=("a.png",)):
    """Each image has an object of each of `labels`, at the places 0, 1, 2 and so on."""
    size = dict(zip(("width", "height"), SIZE, strict=True))
    return {
        "images": [{"id": at, "file_name": name, **size} for at, name in enumerate(names, 1)],
        "categories": [{"id": key, "name": name} for key, name in classes.items()],
        "annotations": [
            {"image_id": at, "category_id": label, "bbox": box_at(place)}
            for at in range(1, len(names) + 1)
            for place, label in enumerate(labels)
        ],
    }

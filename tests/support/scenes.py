"""Simulated COCO truth and results: written by hand, drawn by hypothesis, or from a seed."""

import json
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st
from pycocotools import mask as mask_api

BOX = (10, 10, 40, 40)


class Scene(NamedTuple):
    """A COCO data set and a results list, so that `evaluate(*scene)` scores it."""

    truth: dict
    predictions: list


def scene_from(folder, predictions="predictions.json"):
    return Scene(*(json.loads((folder / n).read_bytes()) for n in ("truth.json", predictions)))


def an_object(bbox=BOX, *, image=1, category=1, **fields):
    return {"image_id": image, "category_id": category, "bbox": list(bbox), **fields}


def a_detection(bbox=BOX, *, score=0.9, **fields):
    return an_object(bbox, score=score, **fields)


def a_truth(objects, *, images=None, classes=None):
    """A data set. `images` are ids and `classes` names by id; both default to those in use."""
    if images is None:
        images = dict.fromkeys(row["image_id"] for row in objects)
    if classes is None:
        classes = {row["category_id"]: f"class {row['category_id']}" for row in objects}
    return {
        "images": [{"id": key} for key in images],
        "categories": [{"id": key, "name": name} for key, name in classes.items()],
        "annotations": list(objects),
    }


def found_exactly(objects, score=0.9):
    """A perfect detection of each object."""
    return [
        a_detection(row["bbox"], image=row["image_id"], category=row["category_id"], score=score)
        for row in objects
    ]


def as_array(predictions):
    """A results list as `(N, 7)`."""
    rows = [
        [row["image_id"], *row["bbox"], row["score"], row["category_id"]] for row in predictions
    ]
    return np.array(rows, np.float64)


# Few distinct values, so that overlaps tie, land on thresholds, and areas land on 32² and 96².
_CORNERS = st.sampled_from([0, 8, 16, 32, -8, 0.1, 64])
_SIDES = st.sampled_from([32, 16, 64, 96, 48, 128, 32.3, 0])
_NUDGES = st.sampled_from([0, 0, 0, 4, 8, 16, -4, 0.1])
_AREAS = st.sampled_from([32**2, 96**2, 32**2 - 1e-9, 96**2 + 1e-9, 0])
_SCORES = [
    st.sampled_from([0.9, 0.5, 0.1]),
    st.integers(0, 3).map(lambda steps: 0.5 + steps * 2**-53) | st.sampled_from([1e-300, 1.0]),
    st.sampled_from([-7.5, -1.0, -0.0, 0.0, 3.0, 1e300, -1e300]),
    st.floats(-20, 20),
]
_IMAGE_IDS = [[1], [9, 0, 10], [2**40, 3], ["b.jpg", "a.jpg", "007"]]
_CLASS_IDS = [[1], [7, 0], [1, 90, 3]]

boxes = st.tuples(_CORNERS, _CORNERS, _SIDES, _SIDES)


@st.composite
def scenes(draw, most_objects=10, most_detections=16):
    """Small, cluttered scenes with rows in any order."""
    images, classes = draw(st.sampled_from(_IMAGE_IDS)), draw(st.sampled_from(_CLASS_IDS))
    image, category = st.sampled_from(images), st.sampled_from(classes)
    anywhere = st.builds(an_object, boxes, image=image, category=category)
    scores = draw(st.sampled_from(_SCORES))

    objects = []
    for _ in range(draw(st.integers(0, most_objects))):
        row = draw(_near(objects, category) | anywhere if objects else anywhere)
        row["iscrowd"] = draw(st.sampled_from([0, 0, 0, 0, 1]))
        objects.append(row | draw(st.fixed_dictionaries({}, optional={"area": _AREAS})))
    rows = _near(objects, category) | anywhere if objects else anywhere
    predictions = [
        draw(rows) | {"score": draw(scores)} for _ in range(draw(st.integers(0, most_detections)))
    ]
    names = {key: f"class {key}" for key in classes}
    return Scene(a_truth(objects, images=images, classes=names), predictions)


@st.composite
def _near(draw, objects, category):
    row = draw(st.sampled_from(tuple(objects)))
    x, y, width, height = (value + draw(_NUDGES) for value in row["bbox"])
    return an_object(
        (x, y, max(width, 0), max(height, 0)),
        image=row["image_id"],
        category=draw(st.just(row["category_id"]) | category),
    )


def seeded_scene(seed=0, *, images=20, classes=(1, 2, 3), objects=200, detections=600):
    """A fair detector's output on scattered objects, with rows shuffled and scores that tie."""
    random = np.random.default_rng(seed)
    image, category = random.integers(1, images + 1, objects), random.choice(classes, objects)
    bbox = np.hstack([random.integers(0, 400, (objects, 2)), random.integers(4, 160, (objects, 2))])
    crowd = random.random(objects) < 0.05
    rows = [
        an_object(box, image=int(image[at]), category=int(category[at]), iscrowd=int(crowd[at]))
        for at, box in enumerate(bbox.tolist())
    ]

    def detect(at):
        noise = random.normal(0, random.choice([0.02, 0.05, 0.3]), 4) * np.tile(bbox[at, 2:], 2)
        return a_detection(
            np.abs(bbox[at] + noise).round(1).tolist(),
            image=int(image[at]),
            category=int(category[at] if random.random() < 0.85 else random.choice(classes)),
            score=round(random.random(), 2),
        )

    names = {key: f"class {key}" for key in classes}
    truth = a_truth(rows, images=range(1, images + 1), classes=names)
    return Scene(truth, [detect(at) for at in random.integers(0, objects, detections)])


def compressed(bitmap):
    rle = mask_api.encode(np.asfortranarray(bitmap, np.uint8))
    return {"size": list(bitmap.shape), "counts": rle["counts"].decode()}


def uncompressed(bitmap):
    edges = np.flatnonzero(np.diff(bitmap.ravel("F").astype(int), prepend=0))
    counts = np.diff(edges, prepend=0, append=bitmap.size).tolist()
    return {"size": list(bitmap.shape), "counts": counts}


def mask_scene(seed, *, images=3, objects=8, detections=16):
    """Masks of every form on images of several sizes. Detections repeat or shift the objects."""
    random = np.random.default_rng(seed)
    sizes = random.choice([1, 2, 7, 32, 33, 96, 130], (images, 2)).tolist()

    def anywhere():
        image = int(random.integers(images))
        shape = random.choice([_polygons, _polygons, _bitmap])(random, *sizes[image])
        return image, int(random.integers(1, 3)), shape

    def near(image, category, shape):
        step = random.choice([0, 0, 1, 3])
        is_polygon = isinstance(shape, list)
        moved = [part + step / 2 for part in shape] if is_polygon else np.roll(shape, step)
        return image, category, moved

    def row(image, category, shape, **fields):
        if isinstance(shape, list):
            shape = [part.tolist() for part in shape]
        else:
            shape = random.choice([compressed, uncompressed])(shape)
        return {"image_id": image, "category_id": category, "segmentation": shape, **fields}

    wanted = _clustered(random, anywhere, near, [], objects, 0.3)
    found = _clustered(random, anywhere, near, wanted, detections, 0.75)
    rows = [row(*each, iscrowd=int(random.random() < 0.15)) for each in wanted]
    truth = a_truth(rows, classes={1: "cat", 2: "dog"})
    truth["images"] = [{"id": at, "height": h, "width": w} for at, (h, w) in enumerate(sizes)]
    return Scene(truth, [row(*each, score=round(random.random(), 1)) for each in found])


def pose_scene(seed, *, points=17, images=2, objects=8, detections=30):
    """People with all, some or no points labelled, and any of the optional fields."""
    random = np.random.default_rng(seed)

    def anywhere():
        pose = random.integers(0, 200, 2) + random.random((points, 2)) * random.choice([30, 150])
        return int(random.integers(images)), int(random.choice([1, 1, 1, 2])), pose.round(1)

    def near(image, category, pose):
        return image, category, pose + random.normal(0, random.choice([0, 1, 4, 20]), pose.shape)

    def row(image, category, pose, visibility, **optional):
        optional["bbox"] = [*(pose.min(axis=0) - 2).tolist(), *(np.ptp(pose, axis=0) + 4).tolist()]
        return {
            "image_id": image,
            "category_id": category,
            "keypoints": np.column_stack([pose * (visibility > 0)[:, None], visibility])
            .ravel()
            .tolist(),
            **{key: value for key, value in optional.items() if random.random() < 0.7},
        }

    def person(*each):
        visibility = random.integers(1, 3, points) * (
            random.random(points) < random.choice([0, 0.6, 1, 1])
        )
        return row(
            *each,
            visibility,
            area=float(random.choice([0, 32**2, 96**2, 3000, 20000])),
            iscrowd=int(random.random() < 0.15),
            num_keypoints=int(np.count_nonzero(visibility) * (random.random() < 0.9)),
        )

    wanted = _clustered(random, anywhere, near, [], objects, 0.3)
    found = _clustered(random, anywhere, near, wanted, detections, 0.8)
    rows = [person(*each) for each in wanted]
    return Scene(
        a_truth(rows, images=range(images), classes={1: "adult", 2: "child"}),
        [row(*each, np.ones(points)) | {"score": round(random.random(), 1)} for each in found],
    )


def _clustered(random, anywhere, near, others, count, share):
    """New shapes, of which a `share` lies near one of the `others`, or else near an earlier one."""
    shapes = []
    for _ in range(count):
        pool = others or shapes
        is_near = pool and random.random() < share
        shapes.append(near(*pool[random.integers(len(pool))]) if is_near else anywhere())
    return shapes


def _polygons(random, height, width):
    corners = random.integers(3, 7, random.choice([1, 1, 2, 3]))
    return [(random.uniform(-0.2, 1.2, (n, 2)) * (width, height)).round(1).ravel() for n in corners]


def _bitmap(random, height, width):
    """Empty, full, speckled, a block, or one run that goes on over several columns."""
    first, last = np.sort(random.integers(0, height * width + 1, 2))
    position = np.arange(height * width).reshape(width, height).T
    block = np.zeros((height, width), bool)
    block[random.integers(height) :, random.integers(width) :][:32, :32] = True
    run = (first <= position) & (position < last)
    speckles = random.random(block.shape) < 0.7
    return [position < 0, position >= 0, speckles, block, run, run][random.integers(6)]

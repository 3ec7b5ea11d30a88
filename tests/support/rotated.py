"""Scenes of rotated boxes, and their overlap by shapely."""

import numpy as np
import shapely
from shapely import affinity

from tests.support.scenes import Scene, a_truth

CLASSES = {1: "plane", 2: "small vehicle"}


def corners(x, y, width, height, angle):
    """With y pointing down, shapely's positive angle is clockwise on the screen."""
    upright = shapely.box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    turned = affinity.rotate(upright, angle, origin=(x, y), use_radians=True)
    return np.array(turned.exterior.coords[:4])


def overlap(found, wanted, crowd=False):
    first, second = shapely.Polygon(found), shapely.Polygon(wanted)
    shared = first.intersection(second).area
    return shared / (first.area if crowd else first.area + second.area - shared)


def quadrilateral(random):
    """A rectangle at any angle or a right one, a needle, a dart with a long spike, or any other."""
    (x, y), size = random.uniform(20, 180, 2), random.choice([8, 40, 120]) * random.uniform(1, 2, 2)
    match random.integers(5):
        case 0:
            return corners(*np.round([x, y, *size]), np.pi / 2 * random.integers(-2, 3))
        case 1:
            return corners(x, y, size[0], 0.01, random.uniform(-4, 4))
        case 2:
            dart = np.array([[0, 0], [1, 0], [0.02, 0.9], [0, 12]]) * size
            return dart[:, :: random.choice([1, -1])] * random.choice([1, -1], 2) + (x, y)
        case 3:
            angles = (np.arange(4) + random.uniform(0, 0.9, 4)) * np.pi / 2
            radii = size[0] * random.uniform(0.05, 1, (4, 1))
            return radii * np.column_stack([np.cos(angles), np.sin(angles)]) + (x, y)
    return corners(x, y, *size, random.uniform(-4, 4))


def near(shape, random):
    """The same, in either direction; a neighbour that shares a side; or a shifted copy."""
    match random.integers(6):
        case 0:
            return np.roll(shape[:: random.choice([1, -1])], random.integers(4), axis=0)
        case 1:
            return shape + (shape[1] - shape[0])
        case 2:
            return shape[[0, 1, 2, 2]]
    return shape + random.normal(0, random.choice([0.02, 0.1, 0.3]), 2) * overlap_scale(shape)


def overlap_scale(shape):
    polygon = shapely.Polygon(shape)
    return 4 * polygon.area / polygon.length


def quad_scene(seed, *, images=3, objects=12, detections=40):
    """Rows of COCO, with `obb` as four corners. No two scores are equal."""
    random = np.random.default_rng(seed)
    wanted = [
        {"image_id": int(random.integers(images)), "category_id": int(random.integers(1, 3))}
        | {"obb": quadrilateral(random).tolist()}
        for _ in range(objects)
    ]
    found = []
    for at in random.integers(objects, size=detections):
        shape = near(np.array(wanted[at]["obb"]), random)
        shape = shape if random.random() < 0.85 else quadrilateral(random)
        found.append(wanted[at] | {"obb": shape.tolist(), "score": random.random()})
    for row in wanted:
        row |= {"iscrowd": int(random.random() < 0.1), "difficult": int(random.random() < 0.15)}
    return Scene(a_truth(wanted, images=range(images), classes=CLASSES), found)


def dota_files(scene):
    """`scene` as the development kit wants it, with `difficult` and without crowds."""

    def numbers(row):
        return " ".join(map(repr, np.ravel(row["obb"]).tolist()))

    names = {key: name.replace(" ", "-") for key, name in CLASSES.items()}
    files = {
        f"labelTxt/P{image['id']}.txt": "imagesource:simulated\ngsd:0.25\n"
        for image in scene.truth["images"]
    }
    files |= {f"found/Task1_{name}.txt": "" for name in names.values()}
    for row in scene.truth["annotations"]:
        line = f"{numbers(row)} {names[row['category_id']]} {row.get('difficult', 0)}\n"
        files[f"labelTxt/P{row['image_id']}.txt"] += line
    for row in scene.predictions:
        line = f"P{row['image_id']} {row['score']!r} {numbers(row)}\n"
        files[f"found/Task1_{names[row['category_id']]}.txt"] += line
    return files

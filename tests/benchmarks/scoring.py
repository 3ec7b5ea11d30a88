"""`evaluate` beside the other evaluators, which must return the same summary."""

import copy
import functools
import importlib
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import Row, medians, peak_bytes, quiet, versus
from workloads import SHAPES, make

import mlflow_detmetrics as dm

RUST_PEERS = "hotcoco", "ultrafast_pycocotools"


def peer_classes(name):
    if name == "pycocotools":
        coco, cocoeval = (importlib.import_module(f"{name}.{m}") for m in ("coco", "cocoeval"))
        return coco.COCO, cocoeval.COCOeval
    library = importlib.import_module(name)
    return library.COCO, library.COCOeval


def peer_run(name, truth, detections, shape):
    detections = str(detections) if isinstance(detections, Path) else detections
    run = peer_classes(name)[1](truth, truth.loadRes(detections), shape.iou_type)
    if shape.max_detections[-1] != 100:
        run.params.maxDets = list(shape.max_detections)
    run.evaluate(), run.accumulate(), run.summarize()
    return run


def as_results(peer, images):
    """What a peer's `loadRes` takes, by its fastest way, with its own encoder for masks."""
    if "boxes" in images[0]:
        ids = np.repeat([each["image_id"] for each in images], [len(e["labels"]) for e in images])
        keys = "boxes", "scores", "labels"
        return np.column_stack([ids, *(np.concatenate([e[key] for e in images]) for key in keys)])
    results = []
    for image in images:
        if "masks" in image:
            bitmaps = np.asfortranarray(image["masks"].view(np.uint8).transpose(1, 2, 0))
            key, shapes = "segmentation", importlib.import_module(peer).mask.encode(bitmaps)
        else:
            key, shapes = "keypoints", image["keypoints"].reshape(len(image["labels"]), -1).tolist()
        rows = zip(image["labels"].tolist(), image["scores"].tolist(), shapes, strict=True)
        results += [
            {"image_id": image["image_id"], "category_id": label, "score": score, key: shape}
            for label, score, shape in rows
        ]
    return results


def race(name, route, seed, peers=RUST_PEERS):
    """Except with `files`, the truth is loaded, as between epochs."""
    shape, workload = SHAPES[name], make(SHAPES[name], seed)
    options = {"iou_type": shape.iou_type}
    options |= {} if shape.max_detections[-1] == 100 else {"max_detections": shape.max_detections}
    keep = (lambda load: load) if route == "files" else functools.cache
    with tempfile.TemporaryDirectory() as folder:
        if route == "files":
            truth_file, detections = workload.write(Path(folder))
        else:
            truth_file = workload.write_truth(Path(folder))
            ways = {"records": workload.results, "batches": workload.per_image}
            detections = ways[route]() if route in ways else workload.rows
            del ways
        del workload
        read = keep(lambda: dm.read_truth(truth_file))

        def ours(given):
            if route != "batches":
                return dm.evaluate(read(), given, **options).summary
            evaluator = dm.Evaluator(read(), box_format="xywh", **options)
            for first in range(0, len(given), 16):
                evaluator.update(given[first : first + 16])
            return evaluator.compute().summary

        def theirs(peer):
            load = keep(lambda: peer_classes(peer)[0](str(truth_file)))
            convert = functools.partial(as_results, peer) if route == "batches" else lambda it: it
            return lambda given: peer_run(peer, load(), convert(given), shape).stats

        def fresh():
            """A peer may write into the records that it is given."""
            return [list(map(dict, detections)) if route == "records" else detections]

        jobs = {"ours": ours} | {peer: theirs(peer) for peer in peers}
        seconds, stats = medians(jobs, arguments=fresh)
        peak = peak_bytes(lambda: ours(detections))
    stats["ours"] = [-1 if value is None else value for value in stats["ours"].values()]
    # The peers share two quirks of pycocotools: the first figure is -1 unless the largest cap is
    # 100, and a mask or a rotated box is sized by its upright box.
    skipped = [0] * (shape.max_detections[-1] != 100)
    skipped += [3, 4, 5] * (shape.iou_type in ("segm", "obb"))
    for peer in peers:
        both = (np.delete(stats[each], skipped) for each in ("ours", peer))
        np.testing.assert_allclose(*both, rtol=0, atol=1e-12, err_msg=peer)
    return Row(f"`{name}`, {route}", seconds.pop("ours"), seconds, peak)


def arrays(seed):
    for name in ("small", "coco", "yolo", "dense", "many-classes", "coco-x10"):
        yield race(name, "arrays", seed)
    yield race("small", "arrays", seed, ["pycocotools"])


def records(seed):
    for name in ("small", "coco", "masks", "keypoints"):
        yield race(name, "records", seed)
    yield race("rotated", "records", seed, ["hotcoco"])


def batches(seed):
    for name in ("small", "coco", "bitmaps", "keypoints"):
        yield race(name, "batches", seed)


def scale(seed):
    """Ten times the work, in turns with the work itself."""

    def job(name):
        workload = make(SHAPES[name], seed)
        return functools.partial(dm.evaluate, dm.read_truth(workload.truth), workload.rows)

    yield versus("`coco-x10`, beside a tenth of it", job("coco-x10"), {"`coco`": job("coco")})


def files(seed):
    for name in ("small", "coco", "masks", "keypoints"):
        yield race(name, "files", seed)


def awkward(seed):
    """Inputs that leave a fast path, each beside its tidy twin."""
    workload, rng = make(SHAPES["coco"], seed), np.random.default_rng(seed)
    truth, rows = dm.read_truth(workload.truth), workload.rows

    def beside_twin(work, *given, twin=(truth, rows), twin_options=None, **options):
        tidy = functools.partial(dm.evaluate, *twin, **(twin_options or {}))
        return versus(work, functools.partial(dm.evaluate, *given, **options), {"its twin": tidy})

    precise = rows.copy()
    precise[:, 5] *= 1 + 1e-9 * rng.random(len(rows))
    yield beside_twin("`coco`, float64 scores", truth, precise)
    yield beside_twin("`coco`, shuffled rows", truth, rng.permutation(rows))
    yield beside_twin(
        "`coco`, IoU from 0.1", truth, rows, iou_thresholds=np.linspace(0.1, 0.55, 10)
    )

    results, named = workload.results(), copy.deepcopy(workload.truth)
    for rows_with_ids, key in ((named["images"], "id"), (named["annotations"], "image_id")):
        for row in rows_with_ids:
            row[key] = f"image-{row[key]}"
    renamed = [row | {"image_id": f"image-{row['image_id']}"} for row in results]
    work = "`coco`, text image ids, as a list"
    yield beside_twin(work, dm.read_truth(named), renamed, twin=(truth, results))

    tiles, caps = make(replace(SHAPES["dense"], images=134), seed), {"max_detections": 50_000}
    twin = dm.read_truth(tiles.truth), tiles.rows
    yield beside_twin(
        "20,000 objects in one image", *mosaic(tiles), twin=twin, twin_options=caps, **caps
    )


def mosaic(workload):
    """All images of a workload, as tiles of one."""
    tile = {image["id"]: at for at, image in enumerate(workload.truth["images"])}

    def moved(image, x, y, *size):
        return [x + tile[image] % 12 * 640, y + tile[image] // 12 * 480, *size]

    objects = workload.truth["annotations"]
    objects = [o | {"image_id": 1, "bbox": moved(o["image_id"], *o["bbox"])} for o in objects]
    rows = np.array([[1, *moved(*row[:5]), *row[5:]] for row in workload.rows.tolist()])
    return dm.read_truth(workload.truth | {"images": [{"id": 1}], "annotations": objects}), rows


def bootstrap(seed):
    import hotcoco

    shape = SHAPES["coco"]
    pair = make(shape, seed), make(shape, seed, detector_seed=1, noise=0.9)
    results = [dm.evaluate(each.truth, each.rows) for each in pair]
    with tempfile.TemporaryDirectory() as folder, quiet():
        truth = hotcoco.COCO(str(pair[0].write_truth(Path(folder))))
        runs = [peer_run("hotcoco", truth, each.rows, shape) for each in pair]
    peer = {"hotcoco": lambda: hotcoco.compare(*runs, n_bootstrap=1000)}
    yield versus(
        "`compare`, 1,000 resamples of `coco`", lambda: dm.compare(*results), peer, 1, False
    )

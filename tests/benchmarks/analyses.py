"""Each analysis beside `evaluate`, and the error breakdown beside tidecv."""

from timing import versus
from workloads import SHAPES, make

import mlflow_detmetrics as dm


def analyses(seed):
    workload = make(SHAPES["coco"], seed)
    for at, image in enumerate(workload.truth["images"]):
        image["camera"] = at % 4
    truth = dm.read_truth(workload.truth)
    result = dm.evaluate(truth, workload.rows)
    point, shifted = dm.operating_point(result), workload.rows.copy()
    shifted[:, 1:3] += shifted[:, 3:5] / 2  # Centres, which are then read as corners.
    jobs = {
        "`operating_point`": lambda: dm.operating_point(result),
        "`per_image` and `worst_images`": lambda: dm.worst_images(result, point),
        "`matches`": lambda: dm.matches(result),
        "`label_issues`": lambda: dm.label_issues(result),
        "`changed_images`": lambda: dm.changed_images(result, result),
        "`slices`, four": lambda: dm.slices(result, "camera"),
        "`calibration`": lambda: dm.calibration(result),
        "`froc`": lambda: dm.froc(result),
        "`threshold_for`": lambda: dm.threshold_for(result, precision=0.9),
        "`evaluate` of boxes in a wrong layout": lambda: dm.evaluate(truth, shifted),
    }
    scoring = {"`evaluate`": lambda: dm.evaluate(truth, workload.rows)}
    for work, job in jobs.items():
        yield versus(f"{work}, `coco`", job, scoring)
    peer = {"tidecv": tide_job(workload)}
    yield versus("`error_breakdown`, `coco`", lambda: dm.error_breakdown(result), peer, 1, False)


def tide_job(workload):
    import tidecv

    truth, found = tidecv.Data("truth"), tidecv.Data("found")
    for image in workload.truth["images"]:
        truth.add_image(image["id"], image["file_name"])
    for row in workload.truth["annotations"]:
        add = truth.add_ignore_region if row["iscrowd"] else truth.add_ground_truth
        add(row["image_id"], row["category_id"], row["bbox"])
    for row in workload.results():
        found.add_detection(row["image_id"], row["category_id"], row["score"], row["bbox"])

    def job():
        tide = tidecv.TIDE()
        tide.evaluate(truth, found, mode=tidecv.TIDE.BOX)
        return tide.get_main_errors()

    return job

"""Label errors planted in a COCO truth, and how well a ranking of its images finds them."""

import numpy as np

import mlflow_detmetrics as dm

KINDS = "missing", "wrong class", "wrong box"


def planted(truth, seed, share=0.3, kinds=KINDS):
    """One error in `share` of the images with objects: the truth, and each such image's kind."""
    truth = truth | {"annotations": [dict(row) for row in truth["annotations"]]}
    random, spoilt = np.random.default_rng(seed), {}
    objects = [row for row in truth["annotations"] if not row.get("iscrowd")]
    images = sorted({row["image_id"] for row in objects})
    classes = sorted({row["category_id"] for row in objects})
    for at in random.permutation(len(images))[: round(share * len(images))]:
        own = [row for row in objects if row["image_id"] == images[at]]
        row, kind = own[random.integers(len(own))], kinds[random.integers(len(kinds))]
        spoilt[images[at]] = kind
        if kind == "missing":
            truth["annotations"].remove(row)
        elif kind == "wrong class":
            row["category_id"] = int(random.choice([c for c in classes if c != row["category_id"]]))
        else:
            shift = random.uniform(0.25, 0.5, 2) * random.choice([-1, 1], 2) * row["bbox"][2:]
            row["bbox"] = [*(row["bbox"][:2] + shift).tolist(), *row["bbox"][2:]]
    return truth, spoilt


def by_suspicion(result):
    return dm.label_issues(result).groupby("image_id")["suspicion"].max().to_dict()


def by_surest_unmatched(result):
    """The simple ranking to beat."""
    rows = dm.matches(result, score_threshold=0).query("outcome != 'hit'").dropna(subset="score")
    return rows.groupby("image_id")["score"].max().to_dict()


def average_precision(ranking, result, spoilt):
    """Of images that tie, the spoilt ones count as ranked last."""
    values = ranking(result)
    order = sorted(result.truth.images.ids, key=lambda key: (-values.get(key, 0), key in spoilt))
    is_spoilt = np.array([key in spoilt for key in order])
    return float((is_spoilt.cumsum() / np.arange(1, len(order) + 1))[is_spoilt].mean())

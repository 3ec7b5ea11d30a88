import json
from pathlib import Path

import pytest

import mlflow_detmetrics as dm
from tests.support.reference import close_to
from tests.support.scenes import as_array

CASES = sorted(path.parent for path in Path(__file__).parents[1].glob("cases/*/expected.json"))
NOT_ARRAYS = {"score-missing", "text-image-ids"}


def files(case):
    return case / "truth.json", case / "predictions.json"


def loaded(case):
    return [json.loads(path.read_bytes()) for path in files(case)]


def array(case):
    truth, predictions = loaded(case)
    return truth, as_array(predictions)


@pytest.mark.parametrize(
    ("case", "way_in"),
    [
        pytest.param(case, way_in, id=f"{case.name}-{way_in.__name__}")
        for case in CASES
        for way_in in (files, loaded, array)
        if way_in is not array or case.name not in NOT_ARRAYS
    ],
)
def test_case(case, way_in):
    expected = json.loads((case / "expected.json").read_bytes())
    if "refused" in expected:
        with pytest.raises(dm.InputError) as refusal:
            dm.evaluate(*way_in(case), **expected["options"])
        for text in expected["refused"]:
            assert text.lower() in str(refusal.value).lower()
        return

    result = dm.evaluate(*way_in(case), **expected["options"])
    assert {key: result.summary[key] for key in expected["summary"]} == close_to(
        expected["summary"]
    )
    assert expected.get("note", "") in " ".join(result.notes)
    assert dm.crosscheck(result) <= 1e-12

import html
import io

import pytest

import mlflow_detmetrics as dm
from tests.support.scenes import a_detection, a_truth, an_object, found_exactly


def result_of(name):
    return dm.evaluate(a_truth([an_object()], classes={1: name}), [a_detection()])


def rows(result):
    return [" ".join(line.split()) for line in str(result).splitlines()]


def test_print_shows_classes_summary_and_notes():
    truth = a_truth([an_object()], classes={1: "cat"})
    result = dm.evaluate(truth, [a_detection(), a_detection(category=57)])
    assert {
        "cat 1.000 1.000 1.000 1.000 1 1",
        "coco bbox: 1 image, 1 object, 1 detection",
        "mAP 1.000 0.50:0.95 all 100",
        "mAP_small - 0.50:0.95 small 100",
        "mAR_1 1.000 0.50:0.95 all 1",
        *result.notes,
    } <= set(rows(result))


def test_an_empty_result_shows_itself():
    result = dm.evaluate(a_truth([]), [])
    assert "mAP - 0.50:0.95 all 100" in rows(result)
    assert "0 classes with objects" in result._repr_html_()


def test_of_many_classes_the_best_and_worst_are_shown():
    objects = [an_object(category=key) for key in range(120)]
    shown = rows(dm.evaluate(a_truth(objects), found_exactly(objects[1:])))
    assert shown.index("(90 more)") < shown.index("class 0 0.000 0.000 0.000 0.000 1 0")


@pytest.mark.parametrize(
    "name", ["[bold]cat[/]", "[/oops]", ":dog:", "<b>R&D</b>", "{{ 7 }}", "猫"]
)
def test_markup_in_a_name_stays_text(name):
    result = result_of(name)
    assert name in str(result)
    assert f"<th>{html.escape(name)}</th>" in result._repr_html_()


@pytest.mark.parametrize("name", ["\x1b[31mcat", "cat\rdog", "cat\x9b2J", "cat\u2028dog"])
def test_control_characters_are_spelt_out(name):
    text = str(result_of(name))
    assert ascii(name)[1:-1] in text
    assert text.replace("\n", "").isprintable()


def test_names_in_notes_stay_text():
    truth = a_truth([an_object()])
    result = dm.evaluate(truth, [a_detection(), a_detection(category="<script>\x1b", score=0)])
    assert r"'<script>\x1b'" in str(result)
    assert "<script>" not in result._repr_html_()


def test_a_console_gets_what_it_can_encode_in_straight_columns(monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr("sys.stdout", console)
    result = result_of("猫 é")
    print(result, dm.compare(result, result, resamples=2))
    _, _, header, _, row, *_ = console.buffer.getvalue().decode("cp1252").splitlines()
    assert row.startswith(r" \u732b é ")
    assert len(row) == len(header)

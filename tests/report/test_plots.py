import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

import mlflow_detmetrics as dm
from mlflow_detmetrics.report.plots.canvas import BLUE, to_png
from mlflow_detmetrics.report.plots.confusion import plot_confusion_matrix
from mlflow_detmetrics.report.plots.fonts import can_draw
from mlflow_detmetrics.report.plots.pr_curves import plot_pr_curves
from mlflow_detmetrics.report.plots.score_curves import plot_score_curves
from mlflow_detmetrics.scoring.result import Source
from tests.support.scenes import a_truth, an_object

pytestmark = pytest.mark.filterwarnings("error:Glyph .* missing")

NO_FONT_HAS_THIS = "\U0010fffd"
BOX = [10, 10, 40, 40]


def score(names, scenes, **options):
    """Evaluate one image for each `(true class, predicted class, score)`; None is background."""
    truth = {
        "images": [{"id": image, "width": 99, "height": 99} for image in range(len(scenes) + 1)],
        "categories": [{"id": 100 + index, "name": name} for index, name in enumerate(names)],
        "annotations": [
            {"id": image + 1, "image_id": image, "category_id": 100 + true, "bbox": BOX}
            for image, (true, _, _) in enumerate(scenes)
            if true is not None
        ],
    }
    detections = [
        {"image_id": image, "category_id": 100 + predicted, "bbox": BOX, "score": confidence}
        for image, (_, predicted, confidence) in enumerate(scenes)
        if predicted is not None
    ]
    return dm.evaluate(truth, detections, **options)


def all_found(names, **options):
    return score(names, [(index, index, 0.9) for index in range(len(names))], **options)


def numbered(count):
    return [f"kind {index}" for index in range(count)]


def pictures(result):
    point = dm.operating_point(result)
    return [
        plot_pr_curves(result),
        plot_confusion_matrix(point),
        plot_confusion_matrix(point, normalize=True),
        plot_score_curves(point),
    ]


def words(figure):
    return "\n".join(text.get_text() for text in figure.findobj(Text))


def legend(figure):
    return [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


def row_names(figure):
    return [text.get_text() for text in figure.axes[0].get_yticklabels()]


def names_shown(names):
    figure = plot_confusion_matrix(dm.operating_point(all_found(names)))
    assert_whole(figure)
    return row_names(figure)[:-1]


def cells(figure):
    return figure.axes[0].collections[0].get_array().filled(0)


def assert_whole(figure):
    """Something is drawn, and none of it runs off the edge."""
    pixels = np.asarray(Image.open(io.BytesIO(to_png(figure))))
    assert pixels.min() < 100
    assert pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 255


@pytest.fixture(scope="module")
def pets():
    scenes = [(0, 0, 0.9)] * 3 + [(0, 1, 0.8), (1, 1, 0.7), (1, None, 0), (None, 0, 0.6)]
    return score(["cat", "dog", "unicorn"], scenes)


def test_pr_curves_have_a_thin_line_per_class_and_a_thick_blue_mean(pets):
    figure = plot_pr_curves(pets)
    cat, dog, mean = figure.axes[0].lines
    np.testing.assert_array_equal(cat.get_ydata(), pets.pr_curves.precision[0, 0])
    np.testing.assert_allclose(mean.get_ydata(), (cat.get_ydata() + dog.get_ydata()) / 2)
    assert mean.get_color() == BLUE
    assert mean.get_linewidth() > 2 * cat.get_linewidth()
    assert legend(figure) == [
        f"mAP@0.5 = {pets.summary['mAP_50']:.3f}",
        f"AP {pets.per_class['cat']['AP_50']:.3f}  cat",
        f"AP {pets.per_class['dog']['AP_50']:.3f}  dog",
    ]


def test_pr_curves_name_the_threshold_they_are_drawn_at(pets):
    assert legend(plot_pr_curves(pets, iou=0.75))[0].startswith("mAP@0.75 ")
    loose = all_found(["cat"], iou_thresholds=[0.3, 0.4])
    assert legend(plot_pr_curves(loose))[0].startswith("mAP@0.3 ")
    with pytest.raises(dm.InputError):
        plot_pr_curves(loose, iou=0.5)


def test_confusion_rows_are_truth_and_unused_classes_are_left_out(pets):
    point = dm.operating_point(pets, score_threshold=0.5)
    figure = plot_confusion_matrix(point)
    assert row_names(figure) == ["cat", "dog", "background"]
    assert cells(figure).tolist() == [[3, 1, 0], [0, 1, 1], [1, 0, 0]]
    assert "1 class without objects or detections" in words(figure)
    shares = cells(plot_confusion_matrix(point, normalize=True))
    assert shares.tolist() == [[0.75, 0.25, 0], [0, 0.5, 0.5], [1, 0, 0]]


def test_a_huge_matrix_keeps_the_most_confused_classes_and_every_count():
    scenes = [(index, index, 0.9) for index in range(1200)] + [(1100, 700, 0.9)] * 2
    point = dm.operating_point(score(numbered(1200), scenes))
    figure = plot_confusion_matrix(point)
    assert row_names(figure)[-4:] == ["kind 700", "kind 1100", "1,170 others", "background"]
    assert cells(figure)[-3, -4] == 2
    assert cells(figure).sum() == point.confusion_matrix.sum()
    assert "30 most confused of 1,200 classes" in words(figure)


def test_eighty_classes_are_shown_whole():
    assert names_shown(numbered(80)) == numbered(80)


@pytest.mark.parametrize("count", [1, 5, 20, 1200])
def test_pictures_fit_their_page(count):
    for figure in pictures(all_found(numbered(count))):
        assert_whole(figure)


def test_real_detections(shared_data):
    folder = shared_data / "coco-val2017-50-detr"
    for figure in pictures(dm.evaluate(folder / "truth.json", folder / "predictions-800.json")):
        assert_whole(figure)


@pytest.mark.parametrize("scores", [(0.2, 0.9), (-7.5, 12.0), (1.0, 1.0), (-3.0, -3.0)])
def test_score_curves_show_every_score_and_mark_the_threshold(scores):
    point = dm.operating_point(score(["cat"], [(None, 0, scores[0]), (0, 0, scores[1])]))
    figure = plot_score_curves(point)
    low, high = figure.axes[0].get_xlim()
    assert low < scores[0] <= scores[1] < high
    assert figure.axes[0].lines[0].get_xdata()[0] == point.score_threshold
    assert legend(figure)[-1] == f"F1 {point.f_score:.3f}"
    assert_whole(figure)


@pytest.mark.parametrize(
    ("scenes", "explanation"),
    [
        ([(0, None, 0)], "No detections"),
        ([(None, 0, 0.5)], "No objects to find"),
        ([], "No objects and no detections"),
    ],
)
def test_empty_pictures_say_why(scenes, explanation):
    figures = pictures(score(["cat"], scenes))
    assert any(explanation in words(figure) for figure in figures)
    for figure in figures:
        assert_whole(figure)


def test_the_threshold_on_a_picture_keeps_the_same_detections():
    result = score(["cat"], [(0, 0, 0.999978), (None, 0, 0.99996)])
    for figure in (*pictures(result)[1:], dm.plot_worst_images(result)):
        assert "core ≥ 0.99997" in words(figure)


def test_names_stay_plain_text():
    names = [r"$\broken{$", "_hidden", "two\nlines\x07"]
    expected = [r"$\broken{$", "_hidden", "two lines"]
    assert names_shown(names) == expected
    figure = plot_pr_curves(all_found(names))
    assert legend(figure)[1:] == [f"AP 1.000  {name}" for name in expected]
    assert_whole(figure)


def test_long_names_keep_what_sets_them_apart():
    names = [f"industrial valve assembly type {kind} with a rusted surface" for kind in "AB"]
    first, second = names_shown(names)
    assert "type A" in first
    assert "type B" in second
    assert len(first) <= 28


def test_names_that_would_look_alike_get_their_ids():
    shown = names_shown(["a b", "a\tb", "background"])
    assert shown == ["a b (100)", "a b (101)", "background (102)"]


@pytest.mark.parametrize("name", ["кошка", "猫", "고양이", "แมว 2", "बिल्ली"])
def test_a_name_is_drawn_in_a_font_that_has_it_or_replaced_by_its_id(name):
    assert names_shown([name]) == [name if can_draw(name) else "class 100"]


def test_a_name_that_no_font_has_becomes_its_id():
    assert names_shown([NO_FONT_HAS_THIS, "кошка"]) == ["class 100", "кошка"]


@pytest.mark.parametrize("name", ["camera_north_gate_" * 5, "夜間の交差点" * 7])
def test_a_worst_images_words_stay_on_its_tile(name):
    scene = a_truth([an_object([90, 10, 9, 9], image=at) for at in range(4)], classes={1: name})
    for image in scene["images"]:
        image.update(file_name=f"{name}{image['id']}.jpg", width=100, height=75)
    figure = dm.plot_worst_images(dm.evaluate(scene, []))
    assert_whole(figure)
    _, *texts = figure.axes[0].texts
    for at, tile in enumerate(figure.axes[0].patches):
        caption, label = texts[2 * at : 2 * at + 2]
        assert f"{at}.jpg" in caption.get_text() or not can_draw(name)
        for text in (caption, label):
            assert text.get_window_extent().x1 < tile.get_window_extent().x1 + 10


@pytest.mark.parametrize("name", ["long_name_" * 9, "夜間の交差点" * 7])
def test_a_comparisons_names_stay_off_the_other_chart(name):
    sides = score(["W" * 99], [(0, None, 0)]), all_found(["W" * 99])
    for side in sides:
        side.source = Source("0" * 32, name, "val", 3)
    figure = dm.plot_comparison(dm.compare(*sides, resamples=5))
    assert_whole(figure)
    curves, movers = figure.axes
    assert curves.get_legend().get_window_extent().x1 < curves.bbox.x1
    assert movers.get_yticklabels()[0].get_window_extent().x0 > curves.bbox.x1


def test_a_comparison_without_objects_shows_no_number():
    empty = score(["cat"], [])
    figure = dm.plot_comparison(dm.compare(empty, empty, resamples=5))
    assert legend(figure)[0] == "mAP@0.5 undefined  the baseline"


def test_drawing_on_a_thread_neither_needs_nor_changes_the_users_settings(pets):
    settings = {
        "text.usetex": True,
        "font.family": "No Such Font",
        "font.size": 30,
        "text.color": "white",
        "figure.facecolor": "black",
        "figure.autolayout": True,
        "axes.formatter.use_mathtext": True,
        "savefig.bbox": "tight",
        "savefig.dpi": 10,
    }
    with matplotlib.rc_context(settings), ThreadPoolExecutor(1) as thread:
        before = matplotlib.rcParams.copy()
        for figure in thread.submit(pictures, pets).result():
            assert_whole(figure)
        assert matplotlib.rcParams.copy() == before


def test_pictures_go_on_the_callers_axes(pets):
    figure = Figure(figsize=(15, 5), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    point = dm.operating_point(pets)
    assert plot_pr_curves(pets, ax=left) is figure
    assert plot_confusion_matrix(point, ax=middle) is figure
    assert plot_score_curves(point, ax=right) is figure
    assert all(ax.has_data() for ax in (left, middle, right))
    assert_whole(figure)


def test_fonts_newer_than_matplotlibs_cache_are_found_without_pyplot():
    if not can_draw("猫"):
        pytest.skip("no CJK font is installed")
    script = """
import sys
from matplotlib.font_manager import fontManager
from mlflow_detmetrics.report.plots import canvas, confusion, fonts, pr_curves, score_curves

fontManager.ttflist = [font for font in fontManager.ttflist if "mpl-data" in font.fname]
assert fonts.can_draw("\\u732b")
ax = canvas.new_axes(1, 1, canvas.Margins())
canvas.add_note(ax, "\\u732b")
canvas.to_png(ax.figure)
assert "matplotlib.pyplot" not in sys.modules
"""
    command = [sys.executable, "-W", "error:Glyph", "-c", script]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr


def test_chosen_images_are_drawn_once_each_and_beside_a_baseline():
    baseline, result = (dm.evaluate(*dm.simulate(skill)) for skill in (0.5, 0.9))

    def captions(*images, **options):
        assert_whole(figure := dm.plot_images(result, *images, **options))
        return [each.get_text() for each in figure.axes[0].texts if "\nhits" in each.get_text()]

    def caption(side, image):
        counts = dm.matches(side).query(f"image_id == {image}")["outcome"].value_counts()
        return "simulated-{:03}.jpg\nhits {}, wrong class {}, false alarms {}, missed {}".format(
            image,
            *(counts.get(each, 0) for each in ("hit", "wrong class", "false alarm", "missed")),
        )

    assert captions([9, "simulated-004.jpg", 9]) == [caption(result, 9), caption(result, 4)]
    assert captions(9, baseline=baseline) == [
        f"Baseline: {caption(baseline, 9)}",
        f"Candidate: {caption(result, 9)}",
    ]
    for images, cause in (([9999], "does not list: 9999"), (range(101), "the limit is 100")):
        with pytest.raises(dm.InputError, match=cause):
            dm.plot_images(result, images)

"""The report as a page: its text, viewer and photos, on a phone, by keyboard and in print."""

import io
import re

import pytest
from PIL import Image

import mlflow_detmetrics as dm
from tests.support import scenes
from tests.support.report import explorer_of, plain
from tests.support.scenes import a_detection, a_truth, an_object

NAMES = ["</script><script>window.ran=1</script>", '"><img src=x onerror=window.ran=1>', "אופניים"]
FOCUS = "document.activeElement.id || document.activeElement.tagName"
FILE_NAME = "<img src=y onerror=window.ran=1>{}.jpg"


@pytest.fixture(scope="module")
def result():
    truth, predictions = scenes.seeded_scene()
    for category, name in zip(truth["categories"], NAMES, strict=True):
        category["name"] = name
    for image in truth["images"]:
        image.update(file_name=FILE_NAME.format(image["id"]), camera=f"<u>{image['id'] % 2}")
    return dm.evaluate(truth, predictions)


def one_image(name="a.jpg", *others, size=(400, 200)):
    """A cat that is hit, and a tiny dog that is taken for a cat."""
    objects = [an_object([20, 20, 100, 100]), an_object([300, 100, 8, 8], category=2)]
    truth = a_truth(objects, classes={1: "cat", 2: "dog"})
    truth["images"] = [
        {"id": at, "file_name": each, "width": size[0], "height": size[1]}
        for at, each in enumerate((name, *others), 1)
    ]
    found = [a_detection([20, 20, 100, 90], score=0.5), a_detection([300, 100, 8, 8], score=0.75)]
    return dm.evaluate(truth, found)


def class_names(report):
    return report.locator("#classes tbody td:first-child").all_text_contents()


def focused(report):
    return plain(report.root.evaluate("document.activeElement.textContent"))


def region(report):
    return [*map(float, report.locator("#stages svg").first.get_attribute("viewBox").split())]


def on_screen(report, x, y):
    script = "(svg, [x, y]) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()).toJSON()"
    unit = report.root.evaluate("JSON.parse(document.getElementById('data').text).unit")
    point = report.locator("#stages svg").evaluate(script, [x / unit, y / unit])
    return point["x"], point["y"]


def test_markup_stays_text_and_fits_a_phone(result, tmp_path):
    with explorer_of(result, tmp_path, width=360, baseline=result) as report:
        assert sorted(class_names(report)) == sorted(NAMES)
        report.filter(outcome="everything", sort="file name")
        assert report.text("#gallery strong") == result.truth.images.entries[0].name
        assert report.root.get_by_role("cell", name="<u>1").count() == 1
        assert report.root.evaluate("document.documentElement.scrollWidth") <= 360
        report.locator("#gallery .tile").first.click()
        report.locator("#all-labels").check()
        assert any(name in report.text("#stages") for name in NAMES)
        assert report.locator("img, u").count() == 0
        assert report.root.evaluate("window.ran") is None


def test_classes_sort_and_are_searched_and_their_names_stay_in_view(result, tmp_path):
    by_objects = sorted(NAMES, key=lambda name: result.per_class[name]["objects"])
    with explorer_of(result, tmp_path, width=360) as report:
        for expected in (by_objects, by_objects[::-1]):
            report.locator("#classes th button", has_text="objects").click()
            assert class_names(report) == expected
        report.locator("#classes .scroll").evaluate("table => table.scrollLeft = 400")
        assert report.locator("#classes td").first.bounding_box()["x"] > 0
        report.root.get_by_label("Search classes").fill("</SCRIPT>")
        assert class_names(report) == NAMES[:1]
        report.locator("#curve-class").select_option(label=NAMES[0])
        assert len(report.locator("#class-curve").get_attribute("points").split()) == 101


def test_a_right_to_left_name_leaves_the_number_after_it_in_place(tmp_path):
    result = dm.evaluate(a_truth([an_object()], classes={1: NAMES[2]}), [a_detection()])
    left_of = """(heading, word) => {
      const [range, start] = [new Range(), heading.textContent.indexOf(word)];
      range.setStart(heading.firstChild, start);
      range.setEnd(heading.firstChild, start + word.length);
      return range.getBoundingClientRect().left;
    }"""
    with explorer_of(result, tmp_path) as report:
        report.filter(outcome="hits", view="crops")
        name, score = (
            report.locator("#gallery strong").evaluate(left_of, w) for w in (NAMES[2], "0.9")
        )
        assert name < score


def test_the_keyboard_reaches_the_images_and_comes_back(result, tmp_path):
    with explorer_of(result, tmp_path) as report:
        press, stops = report.root.keyboard.press, []
        while "BODY" not in stops and len(stops) < 200:
            press("Tab")
            stops.append(report.root.evaluate(FOCUS))
        assert stops.index("slider") < 12
        assert len(stops) < 80

        report.button("Details").press("Enter")
        assert report.root.evaluate("document.activeElement.tagName") == "H2"
        report.locator(".cells > *").first.focus()
        for key in ("ArrowDown", "ArrowRight"):
            press(key)
        count = focused(report)
        press("Enter")
        assert focused(report) == "Images"
        assert f", {count} case" in report.text("#found")
        report.locator("#gallery .tile").first.press("Enter")
        width = region(report)[2]
        press("+")
        assert region(report)[2] == pytest.approx(width / 1.5)
        press("PageDown")
        press("Escape")
        report.locator("#gallery .tile:nth-child(2):focus").wait_for()
        report.button("← Back").press("Enter")
        assert focused(report) == count


def test_the_viewer_names_only_what_is_pointed_at_and_zooms_there(tmp_path):
    with explorer_of(one_image(), tmp_path, width=360) as report:
        report.locator("#gallery .tile").click()
        mouse, labels = report.root.mouse, report.locator("#stages text")
        mouse.move(*on_screen(report, 200, 10))
        assert labels.count() == 0
        mouse.move(*(dog := on_screen(report, 304, 104)))
        assert report.text("#pointed") == "wrong class: cat 0.750, labelled dog, IoU 1.00"
        assert sorted(map(plain, labels.all_text_contents())) == ["cat 0.750", "dog"]

        width = region(report)[2]
        mouse.dblclick(*dog)
        assert region(report)[2] == pytest.approx(width / 2)
        assert on_screen(report, 304, 104) == pytest.approx(dog, abs=2)
        mouse.down()
        mouse.move(dog[0] - 50, dog[1], steps=3)
        mouse.up()
        assert on_screen(report, 304, 104)[0] == pytest.approx(dog[0] - 50, abs=2)

        report.set_threshold(0.6)
        assert "missed: cat found only at a score of 0.500" in report.text("#cases")
        assert report.locator("#stages g.missed").first.is_visible()
        report.locator("#viewer").get_by_label("missed").uncheck()
        assert report.locator("g.missed:visible").count() == 0


def test_two_fingers_zoom(tmp_path):
    with explorer_of(one_image(), tmp_path, width=360) as report:
        report.locator("#gallery .tile").click()
        width, (x, y) = region(report)[2], on_screen(report, 200, 100)
        touch = report.root.context.new_cdp_session(report.root)
        for kind, gap in (("touchStart", 20), ("touchMove", 40), ("touchMove", 60)):
            points = [{"x": x - gap, "y": y, "id": 0}, {"x": x + gap, "y": y, "id": 1}]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        assert region(report)[2] == pytest.approx(width / 3, rel=0.05)


@pytest.mark.parametrize(
    ("kind", "scene"), [("segm", scenes.mask_scene), ("keypoints", scenes.pose_scene)]
)
def test_masks_and_poses_are_drawn_as_such(kind, scene, tmp_path):
    with explorer_of(dm.evaluate(*scene(0), iou_type=kind), tmp_path) as report:
        assert "L" in report.locator("#gallery .hit .pen").first.get_attribute("d")
        assert (report.locator("#gallery .dots").count() > 0) == (kind == "keypoints")


def test_photos_come_from_the_chosen_folder_and_the_rest_are_counted(tmp_path):
    names = "day/1.jpg", "night/1.jpg", "fog/1.jpg", "Cafe\u0301.txt", "corrupt.jpg", "absent.jpg"
    colours = {"day/1.jpg": "white", "night/1.jpg": "black", "x/café.png": "red", "corrupt.jpg": 0}
    for name, colour in colours.items():
        (path := tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (40, 20), colour).save(path) if colour else path.write_text("no photo")
    with explorer_of(one_image(*names), tmp_path) as report:
        report.button("Clear filters").click()
        report.locator("#folder").set_input_files(tmp_path / "photos")
        report.root.get_by_text(
            re.compile("4 of 6 photos. Missing.*: 2. Found but unreadable: 1")
        ).wait_for()
        report.locator("#gallery image").nth(2).wait_for()
        assert report.locator("#gallery .blank").count() == 3
        for name, colour in zip(names, [(255,) * 3, (0,) * 3, None, (255, 0, 0)], strict=False):
            if colour:
                tile = report.locator(f"#gallery [data-image='{name}'] svg")
                picture = Image.open(io.BytesIO(tile.screenshot())).convert("RGB")
                assert picture.getpixel((picture.width // 2, picture.height // 2)) == colour


@pytest.mark.parametrize(("size", "white"), [((200, 400), (150, 20)), ((400, 200), (50, 180))])
def test_a_chosen_photo_is_turned_as_it_was_labelled(size, white, tmp_path):
    photo, exif = Image.new("RGB", (400, 200)), Image.Exif()
    photo.paste("white", (0, 0, 100, 200))
    exif[274] = 6
    (tmp_path / "photos").mkdir()
    photo.save(tmp_path / "photos/a.jpg", exif=exif)
    with explorer_of(one_image(size=size), tmp_path) as report:
        report.locator("#folder").set_input_files(tmp_path / "photos")
        report.locator("#gallery .tile").click()
        report.locator("#stages image").wait_for()
        screen = Image.open(io.BytesIO(report.root.screenshot())).convert("L")
        opposite = size[0] - white[0], size[1] - white[1]
        assert screen.getpixel(on_screen(report, *white)) > 240
        assert screen.getpixel(on_screen(report, *opposite)) < 15


def test_outcomes_differ_without_colour_and_the_page_has_a_dark_mode(result, tmp_path):
    style = """pens => pens.map((pen) => getComputedStyle(pen))
      .map((style) => `${style.strokeDasharray} ${style.strokeWidth}`)"""
    with explorer_of(result, tmp_path) as report:
        lines = report.locator("#explorer .swatch .pen").evaluate_all(style)
        assert len(set(lines)) == len(lines) == 7
        for scheme, is_dark in (("light", False), ("dark", True)):
            report.root.emulate_media(color_scheme=scheme)
            screen = Image.open(io.BytesIO(report.root.screenshot())).convert("L")
            assert (screen.resize((1, 1)).getpixel((0, 0)) < 100) == is_dark


def test_print_has_every_class(tmp_path):
    result = dm.evaluate(a_truth([an_object(category=at) for at in range(130)]), [])
    with explorer_of(result, tmp_path) as report:
        assert len(class_names(report)) == 100
        report.root.emulate_media(media="print")
        report.root.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert len(class_names(report)) == 130
        assert report.locator("#classes .scroll").evaluate("e => e.scrollHeight == e.clientHeight")

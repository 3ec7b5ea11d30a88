"""The program that imports us stays as it was."""

from tests.tracking.runs import start_script


def output_of(code):
    output, errors = (process := start_script(code)).communicate()
    assert process.returncode == 0, errors
    return output.split()


def test_its_environment_and_fonts_do_not_change(store):
    code = """
        import sys, mlflow
        from matplotlib.font_manager import fontManager
        from tests.tracking.runs import a_result_with_classes

        bundled = [font for font in fontManager.ttflist if "mpl-data" in font.fname]
        fontManager.ttflist, changes = list(bundled), []
        with mlflow.start_run() as run:
            mlflow.log_text("weights", "model/weights.txt")
            sys.addaudithook(lambda event, name: event == "os.putenv" and changes.append(name))
            dm.log(a_result_with_classes(["\\u732b"]))
            dm.finish()
            uri = f"runs:/{run.info.run_id}/model"
            passed = dm.register(dm.Gate("pets"), run.info.run_id, uri).passed
            print(passed, changes, fontManager.ttflist == bundled)
    """
    assert output_of(code)[:3] == ["True", "[]", "True"]


def test_importing_frees_no_large_block_which_would_retune_its_allocator():
    code = """
        import importlib, tracemalloc
        from mlflow_detmetrics import arrays
        tracemalloc.start()
        importlib.reload(arrays)
        print(tracemalloc.get_traced_memory()[1])
    """
    assert int(*output_of(code)) < 1 << 20

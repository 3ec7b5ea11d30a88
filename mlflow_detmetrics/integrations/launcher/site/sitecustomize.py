"""Python runs this as it starts, in every process of `mlflow-detmetrics run`.

That can be any Python, with or without this package. So it only waits for a framework's import.
"""

import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path

# torch alone would be too late for a package that imports it while it is itself half imported.
_FRAMEWORKS = {
    *("torch", "tensorflow", "keras", "jax", "paddle", "ultralytics", "transformers", "lightning"),
    *("pytorch_lightning", "mmengine", "mmdet", "detectron2", "faster_coco_eval", "hotcoco"),
}


class _Trigger:
    def find_spec(self, name: str, _path: object = None, _target: object = None) -> None:
        if name not in _FRAMEWORKS:
            return
        sys.meta_path = [each for each in sys.meta_path if each is not self]
        if find_spec("mlflow_detmetrics") is None:
            print(f"mlflow-detmetrics is not installed for {sys.executable}.", file=sys.stderr)
            return
        try:
            import_module("mlflow_detmetrics.integrations.launcher").attach_as_launched()
        except Exception as error:
            print(f"mlflow-detmetrics: autolog could not be turned on: {error}", file=sys.stderr)


def _run_the_one_that_this_hides() -> None:
    others = [each for each in sys.path if Path(each) != Path(__file__).parent]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


sys.meta_path.insert(0, _Trigger())
_run_the_one_that_this_hides()

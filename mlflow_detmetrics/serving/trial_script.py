"""Run in a fresh process, as a server would be: loads a model, and shows it some images.

Its arguments are the model's folder, the file to report to, a score threshold and the images.
"""

import json
import sys
import traceback
from pathlib import Path
from typing import Any


def main(folder: str, report: str, threshold: str, *images: str) -> None:
    sys.modules["mlflow_detmetrics"] = None  # type: ignore[assignment]
    import mlflow.pyfunc

    before, found = set(sys.modules), dict[str, Any](answers=[])
    try:
        model = mlflow.pyfunc.load_model(folder, suppress_warnings=True)
    except (Exception, SystemExit) as error:
        found["error"] = _described(error)
    else:
        detector = model._model_impl
        found |= {"input_size": detector.loaded.input_size, "shapes": detector.loaded.shapes}
        found["class_names"] = detector.class_names
        found["answers"] = [_answer(model, Path(image), float(threshold)) for image in images]
    modules = (module for name, module in list(sys.modules.items()) if name not in before)
    files = (getattr(module, "__dict__", {}).get("__file__") for module in modules)
    found["imported"] = [file for file in files if isinstance(file, str)]
    Path(report).write_text(json.dumps(found), "ascii")


def _answer(model: Any, image: Path, threshold: float) -> dict[str, Any] | str:
    try:
        frame = model.predict({"image": [image]}, params={"score_threshold": threshold})
    except Exception as error:
        return _described(error.__cause__ or error)
    return frame.to_dict("records")[0]


def _described(error: BaseException) -> str:
    traceback.print_exception(error)
    is_ours = type(error).__module__.startswith("detmetrics_runtime")
    return str(error) if is_ours else f"{type(error).__name__}: {error}"


if __name__ == "__main__":
    main(*sys.argv[1:])

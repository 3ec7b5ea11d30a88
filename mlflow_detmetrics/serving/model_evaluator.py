"""`mlflow.models.evaluate(..., model_type="object-detection")`.

MLflow imports this module for all of its users, so the rest of the package loads only on use.
"""

import inspect
from collections.abc import Iterator
from typing import Any

from mlflow.models.evaluation import EvaluationResult, ModelEvaluator

from ..errors import InputError

_IDENTITY = "image_id", "file_name"


class DetectionEvaluator(ModelEvaluator):
    """Scores a frame with a row per image, whose cells hold the dicts of `Evaluator`.

    `evaluator_config` takes the options of `Evaluator` and of `log`.
    """

    name = "object-detection"

    @classmethod
    def can_evaluate(cls, *, model_type: str, evaluator_config: Any, **_: Any) -> bool:
        return model_type == cls.name

    def evaluate(
        self, *, dataset: Any, run_id: str, evaluator_config: Any, model: Any = None, **given: Any
    ) -> EvaluationResult:
        from ..arguments import arguments_for, check_option_names
        from ..scoring.evaluator import Evaluator
        from ..tracking.logging import finish, log

        if given.get("extra_metrics") or given.get("custom_artifacts"):
            raise InputError("Add metrics and artifacts with a plugin on detmetrics_analyze.")
        options = {"distributed": False, **(evaluator_config or {}), "run_id": run_id}
        known = [name for each in (Evaluator, log) for name in inspect.signature(each).parameters]
        check_option_names("evaluator_config", options, known)
        evaluator = Evaluator(**arguments_for(Evaluator, options))
        targets = list(dataset.labels_data) if dataset.has_targets else None
        evaluator.update(_predictions(model, dataset, given.get("predictions")), targets)
        result = evaluator.compute()
        log(result, **arguments_for(log, options))
        finish(run_id)
        defined = {key: value for key, value in result.summary.items() if value is not None}
        return EvaluationResult(metrics=defined, artifacts={}, run_id=run_id)


def _predictions(model: Any, dataset: Any, column: str | None) -> list[Any]:
    from .answers import as_batch, everything_from, rows_in
    from .runtime.settings import Settings

    if model is None:
        return rows_in(dataset.predictions_data, column)
    frame = dataset.features_data
    params = everything_from(model) if hasattr(model, "metadata") else None
    if not (params and (settings := Settings.of(model.metadata.metadata))):
        return rows_in(model.predict(frame, params) if params else model.predict(frame), column)

    def rows() -> Iterator[dict[str, Any]]:
        for record in frame.to_dict("records"):
            (row,) = rows_in(model.predict({"image": [record.get("image")]}, params))
            yield row | {key: record[key] for key in _IDENTITY if key in record}

    return as_batch(rows(), settings.class_names)

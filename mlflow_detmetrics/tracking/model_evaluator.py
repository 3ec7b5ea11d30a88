"""`mlflow.models.evaluate(..., model_type="object-detection")`.

MLflow imports this module for all of its users, so the rest of the package loads only on use.
"""

import inspect
from typing import Any

from mlflow.models.evaluation import EvaluationResult, ModelEvaluator

from ..errors import InputError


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
        from .logging import finish, log

        if given.get("extra_metrics") or given.get("custom_artifacts"):
            raise InputError("Add metrics and artifacts with a plugin on detmetrics_analyze.")
        options = {"distributed": False, **(evaluator_config or {}), "run_id": run_id}
        known = [name for each in (Evaluator, log) for name in inspect.signature(each).parameters]
        check_option_names("evaluator_config", options, known)
        evaluator = Evaluator(**arguments_for(Evaluator, options))
        found = dataset.predictions_data if model is None else model.predict(dataset.features_data)
        targets = list(dataset.labels_data) if dataset.has_targets else None
        evaluator.update(_per_image(found, given.get("predictions")), targets)
        result = evaluator.compute()
        log(result, **arguments_for(log, options))
        finish(run_id)
        defined = {key: value for key, value in result.summary.items() if value is not None}
        return EvaluationResult(metrics=defined, artifacts={}, run_id=run_id)


def _per_image(output: Any, column: str | None) -> list[Any]:
    """A model may answer with dicts, a column of dicts, or a frame with a column per key."""
    if not hasattr(output, "columns"):
        return list(output)
    if column in output.columns or len(output.columns) == 1:
        return list(output[column if column in output.columns else output.columns[0]])
    return output.to_dict("records")

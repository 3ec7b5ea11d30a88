"""`mlflow.models.evaluate(..., model_type="object-detection")`.

MLflow imports this module for all of its users, so the rest of the package loads only on use.
"""

from typing import Any

from mlflow.models.evaluation import EvaluationResult, ModelEvaluator

from ..errors import InputError

_LOG_OPTIONS = "step", "prefix", "score_threshold", "evidence", "embed_photos", "photos"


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
        from ..api.evaluator import Evaluator
        from .logging import finish, log

        if given.get("extra_metrics") or given.get("custom_artifacts"):
            raise InputError("Add metrics and artifacts with a plugin on detmetrics_analyze.")
        options = dict(evaluator_config or {})
        log_options = {name: options.pop(name) for name in _LOG_OPTIONS if name in options}
        evaluator = Evaluator(distributed=False, **options)
        found = dataset.predictions_data if model is None else model.predict(dataset.features_data)
        targets = list(dataset.labels_data) if dataset.has_targets else None
        evaluator.update(_per_image(found, given.get("predictions")), targets)
        result = evaluator.compute()
        log(result, run_id=run_id, **log_options)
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

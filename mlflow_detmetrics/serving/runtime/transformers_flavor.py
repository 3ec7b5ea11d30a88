"""A detector that Transformers has saved, with its image processor."""

from pathlib import Path
from typing import Any

from PIL import Image

from .errors import UnusableModelError

# Given a `pixel_mask`, these measure positions in the image without its padding.
READ_THE_MASK = {
    *("conditional_detr", "dab-detr", "deformable_detr", "detr"),
    *("lw_detr", "rf_detr", "table-transformer"),
}
PROCESSOR_FILES = "preprocessor_config.json", "processor_config.json"


class TransformersModel:
    """`options` replace the image processor's. Pass `pixel_mask=False` if training gave none."""

    shapes: tuple[str, ...] = ()

    def __init__(self, weights: Path, *, pixel_mask: bool = True, **options: Any) -> None:
        import torch
        from transformers import AutoImageProcessor, AutoModelForObjectDetection

        _require_files(weights)
        self._processor = AutoImageProcessor.from_pretrained(weights, **options)
        model, report = AutoModelForObjectDetection.from_pretrained(
            weights, output_loading_info=True, trust_remote_code=False
        )
        if missing := sorted(report["missing_keys"]):  # They would be random.
            raise UnusableModelError(f"The weights lack tensors, such as {missing[0]}.")
        self._model = model.to("cuda" if torch.cuda.is_available() else "cpu").eval()
        self._passes_mask = pixel_mask
        self.class_names = {int(label): name for label, name in model.config.id2label.items()}
        self.input_size = {key: size for key, size in dict(self._processor.size).items() if size}

    def detect(self, image: Image.Image, threshold: float) -> dict[str, Any]:
        import torch

        inputs = self._processor(images=image, return_tensors="pt")
        if not self._passes_mask:
            inputs.pop("pixel_mask", None)
        with torch.inference_mode():
            outputs = self._model(**inputs.to(self._model.device, self._model.dtype))
        outputs.logits, outputs.pred_boxes = outputs.logits.float(), outputs.pred_boxes.float()
        (found,) = self._processor.post_process_object_detection(
            outputs, threshold=-1.0, target_sizes=[self._frame(image, inputs)]
        )
        return found

    def _frame(self, image: Image.Image, inputs: Any) -> tuple[float, float]:
        """The height and width, in the image's pixels, of which the boxes are fractions."""
        reads_mask = "pixel_mask" in inputs and self._model.config.model_type in READ_THE_MASK
        if reads_mask or not getattr(self._processor, "pad_size", None):
            return image.height, image.width
        resized = self._processor(images=image, do_pad=False, return_tensors="pt")["pixel_values"]
        (*_, height, width), canvas = resized.shape, inputs["pixel_values"].shape
        return image.height * canvas[-2] / height, image.width * canvas[-1] / width


def _require_files(weights: Path) -> None:
    if not (weights / "config.json").is_file():
        raise UnusableModelError(
            "The flavor 'transformers' takes the folder that save_pretrained writes, with its "
            "config.json."
        )
    if not any((weights / name).is_file() for name in PROCESSOR_FILES):
        raise UnusableModelError(
            "The checkpoint lacks its image processor. Add that with "
            "processor.save_pretrained(folder), or give it to the Trainer as processing_class."
        )

"""Reads a batch of a DETR-style model in Transformers, in the original images' pixels.

Sizes are tensors of width and height. An image is resized, and then perhaps padded on the right and
at the bottom. Its labels are fractions of their own `size`, which includes any padding that the
image processor added, and none that a collate function added later.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from ...errors import InputError
from ...inputs.batches.per_image import PerImage
from ...serving.runtime.transformers_flavor import READ_THE_MASK
from ...shapes import BOXES
from ...shapes.resizing import Resize

_CURE = "Give the Trainer a TrainerCallback(convert) that returns predictions and targets."
# The image processors of these keep 100 detections. The others keep as many as there are queries.
_KEEP_100 = {"conditional_detr", "dab-detr", "deformable_detr", "lw_detr"}
_FRAMES_DIFFER = (
    "The labels are fractions of the padded image, but with a pixel_mask this model predicts "
    "fractions of the image alone, and is scored so. The loss mixes up the two. To make them "
    "agree, call the image processor with do_pad=False and pad in the collate function."
)


def detector_in(model: Any) -> Any:
    """The detector that `model` is or wraps, or None."""
    kinds = ((part, kind) for part in model.modules() for kind in type(part).__mro__)
    return next((part for part, kind in kinds if kind.__name__.endswith("ObjectDetection")), None)


def read_detr_batch(
    inputs: Mapping[str, Any], outputs: Any, model: Any, say: Callable[[str], None]
) -> tuple[PerImage, PerImage]:
    """Predictions and targets, with boxes as centre, width and height. Empty without labels."""
    if inputs.get("labels") is None:
        return [], []
    if (detector := detector_in(model)) is None:
        raise InputError(f"{type(model).__name__} is not a detector of Transformers. {_CURE}")
    masks = inputs.get("pixel_mask")
    reads_mask = masks is not None and detector.config.model_type in READ_THE_MASK
    predictions, targets = [], []
    for at, found in enumerate(decode(outputs, detector.config)):
        labels = _checked(inputs["labels"][at])
        original, labelled = _size(labels["orig_size"]), _size(labels["size"])
        if masks is None:
            resized = _size_without_zeros(inputs["pixel_values"][at], original, labelled)
        else:
            resized = _extent(masks[at]).minimum(labelled)
        if reads_mask and not resized.equal(labelled):
            say(_FRAMES_DIFFER)
        canvas = Resize(original.numpy(), (resized / labelled).numpy())
        frame = Resize(canvas.original, (1, 1)) if reads_mask else canvas
        image, area = {"image_id": labels.get("image_id")}, labels.get("area")
        predictions.append({**image, **found, "boxes": BOXES.to_original(found["boxes"], frame)})
        target = {
            "boxes": BOXES.to_original(labels["boxes"], canvas),
            "labels": labels["class_labels"],
            "area": None if area is None else Resize(canvas.original, resized.numpy()).areas(area),
            "iscrowd": labels.get("iscrowd"),
            "size": resized.flip(0),
            "orig_size": original.flip(0),
        }
        targets.append(image | target)
    return predictions, targets


def decode(outputs: Any, config: Any) -> list[dict[str, Any]]:
    """What the model's image processor finds at threshold 0, with boxes left as fractions."""
    if not (isinstance(outputs, Mapping) and {"logits", "pred_boxes"} <= outputs.keys()):
        raise InputError(f"The model's output has no logits and pred_boxes. {_CURE}")
    logits, boxes = outputs["logits"].detach().float(), outputs["pred_boxes"].detach()
    _, queries, columns = logits.shape
    if columns == config.num_labels + 1:  # The last class stands for no object.
        scores, labels = logits.softmax(-1)[..., :-1].max(-1)
    elif columns == config.num_labels:
        kept = 100 if config.model_type in _KEEP_100 else queries
        scores, cells = logits.sigmoid().flatten(1).topk(min(kept, queries * columns))
        labels, boxes = cells % columns, boxes.take_along_dim(cells[..., None] // columns, dim=1)
    else:
        raise InputError(f"The model has {config.num_labels} labels but {columns} logits. {_CURE}")
    images = zip(boxes.cpu(), scores.cpu(), labels.cpu(), strict=True)
    return [dict(zip(("boxes", "scores", "labels"), image, strict=True)) for image in images]


def _checked(labels: Mapping[str, Any]) -> Mapping[str, Any]:
    if lacking := [k for k in ("boxes", "class_labels", "size", "orig_size") if k not in labels]:
        raise InputError(
            f"The labels lack {' and '.join(lacking)}, which the image processor adds. {_CURE}"
        )
    return labels


def _size_without_zeros(pixels: Any, original: Any, labelled: Any) -> Any:
    """The resized image's size, where no mask tells it. Padding is exactly 0."""
    size = _extent(pixels.ne(0).any(0)).minimum(labelled)
    proportional = (original * (size / original).max()).round()
    if pixels.min() < 0 or (size.all() and (proportional - size).max() <= 2):
        return size
    # In an image that is not normalised, black is 0 too, and only the proportions are left to tell.
    was_fitted = (size == labelled).any() and (proportional <= labelled).all()
    return proportional if was_fitted else labelled


def _extent(mask: Any) -> Any:
    """From the top left corner to the last column and the last row that are set."""
    lines = mask.bool().any(0).cpu(), mask.bool().any(1).cpu()
    return torch.stack([(line * torch.arange(1, len(line) + 1)).max() for line in lines]).double()


def _size(height_and_width: Any) -> Any:
    return torch.as_tensor(height_and_width).cpu().double().flip(0)

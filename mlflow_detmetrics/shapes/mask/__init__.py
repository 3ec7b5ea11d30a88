"""Masks: `iou_type="segm"`."""

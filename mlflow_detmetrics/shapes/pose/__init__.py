"""Poses: `iou_type="keypoints"`."""

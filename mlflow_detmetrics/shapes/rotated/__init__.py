"""Rotated boxes: `iou_type="obb"`. Each is any simple quadrilateral."""

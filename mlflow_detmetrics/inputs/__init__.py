"""From files, objects and batches to `Truth` and `Predictions`."""

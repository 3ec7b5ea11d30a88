"""From a validation loop's batches to the `Annotations` of one epoch."""

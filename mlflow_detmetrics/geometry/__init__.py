"""The overlap of a detection with an object."""

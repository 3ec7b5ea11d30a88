"""Pure functions of an evaluation."""

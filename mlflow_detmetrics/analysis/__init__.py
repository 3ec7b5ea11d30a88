"""Pure functions of a result."""

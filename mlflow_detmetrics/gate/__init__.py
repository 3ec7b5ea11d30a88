"""Registers a model only if its evaluation passes."""

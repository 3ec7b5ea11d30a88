"""Decides which image and which class each row means."""

"""Logs results to MLflow runs, and loads them again."""

"""Logs from ultralytics."""

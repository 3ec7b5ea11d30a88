"""Logs from lightning."""

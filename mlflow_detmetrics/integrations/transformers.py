"""Logs from transformers."""

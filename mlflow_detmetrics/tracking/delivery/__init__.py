"""Carries what was logged from the spool on local disk into MLflow."""

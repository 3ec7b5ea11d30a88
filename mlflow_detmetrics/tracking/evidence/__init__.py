"""A result's truth and predictions, as they are kept in MLflow."""

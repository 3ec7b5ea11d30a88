"""Makes weights an MLflow model, tries it, and runs it over a data set."""

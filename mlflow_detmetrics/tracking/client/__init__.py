"""MLflow's client, made to behave alike on every back end."""

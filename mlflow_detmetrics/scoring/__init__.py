"""`evaluate`, `Evaluator` and their `Result`."""

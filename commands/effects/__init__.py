"""The outside world. Nothing here imports the log or its projections."""

"""What a user can do: record the intent, act, record the outcome."""

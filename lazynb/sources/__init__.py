"""Opens whatever holds a table."""

"""The stored form of a model, and updates to it."""

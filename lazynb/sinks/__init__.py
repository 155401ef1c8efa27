"""Writes results."""

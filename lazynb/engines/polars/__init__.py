"""Counts frames and files with polars expressions."""

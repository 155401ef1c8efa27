"""Reads and types CSV files, workbooks and JSON."""

"""Counts a database's table in one SQL statement, whatever the dialect."""

"""Plain types, and the one definition each of a missing value, a number, a name and a word."""

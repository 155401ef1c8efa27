"""Altair charts. Users' text reaches them only as data and titles, never as a field name."""

"""Engines count. Each answers a `Request` with `Statistics`, and knows no probability."""

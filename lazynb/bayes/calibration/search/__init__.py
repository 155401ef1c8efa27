"""Chooses and weights the terms of a calibrated model, on a sample of its rows."""

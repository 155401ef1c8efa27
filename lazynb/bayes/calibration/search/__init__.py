"""Chooses and weights the terms of a calibrated model, on a sample of its rows.

Start at `selection.select_terms`, whose input and result are in `model`. It fits a few terms for
each column, adds `interactions` from the `candidates` that explain the errors, prunes, and ends
by `simplifying` triples to pairs. Beneath those steps, `columns` and `counting` give a term's
values at the fitted `rows`, and an `ensemble` holds the terms with the weights from `newton`.
"""

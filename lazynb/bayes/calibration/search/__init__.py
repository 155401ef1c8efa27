"""Chooses and weights the terms of a calibrated model, on a sample of its rows.

Start at `selection.select_terms`. Its input and result are in `model`, and it takes four steps: fit
a few terms for each column; add `interactions` from the `candidates` that best explain the errors;
prune the weak terms; and replace triples by pairs, in `simplifying`.

Beneath those steps, `rows` picks the rows that the weights are fitted on. `columns` and `counting`
give a term's values at those rows, each left out in turn. An `ensemble` holds the terms in play,
and gets their weights from `newton`.
"""

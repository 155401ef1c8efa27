"""The calibrated model: a weighted sum of smoothed counts, and the search that chooses them."""

"""The maths: from statistics to probabilities. It knows no engine."""

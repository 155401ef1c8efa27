"""How far some rows have moved from the table, column by column.

Each column's values fall into levels, the last two for unseen and for missing values. Drift is the
population stability index of the levels' shares: the sum of (now - before) x ln(now / before).
"""

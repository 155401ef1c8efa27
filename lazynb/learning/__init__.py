"""Where a table meets the maths: its columns' kinds, the rows asked about, and the estimate."""

"""Writes an explanation's lines as the fractions and the product that textbooks print."""

import math
from typing import Any

from lazynb.reports.render import format_value

_MOST_FACTORS = 16


def fraction(line: dict[str, Any], label: Any) -> str:
    """The smoothed share behind a line's term for one class."""
    return "/".join(format_value(line[f"{part}_{label}"]) for part in ("numerator", "denominator"))


def product(lines: list[dict[str, Any]], label: Any) -> str:
    """The class's joint probability, with its factors if they are few."""
    result = _exp(sum(line[f"log_p_{label}"] for line in lines))
    if len(lines) > _MOST_FACTORS:
        return f"{len(lines):,} factors = {result}"
    return f"{' × '.join(_factor(line, label) for line in lines)} = {result}"


def _factor(line: dict[str, Any], label: Any) -> str:
    top, bottom, term = (line[f"{part}_{label}"] for part in ("numerator", "denominator", "log_p"))
    if not bottom:
        return _exp(term)
    # A word counts as often as it occurs, and the complement kind divides by it.
    power = round(term / math.log(top / bottom)) if 0 < top < bottom else 1
    return fraction(line, label) if power == 1 else f"({fraction(line, label)})^{power}"


def _exp(logarithm: float) -> str:
    """Also where the number is too small or too large for a float."""
    if abs(logarithm) < 700 or math.isinf(logarithm):
        return f"{math.exp(logarithm):.4g}"
    exponent, rest = divmod(logarithm / math.log(10), 1)
    return f"{10**rest:.4g}e{exponent:+.0f}"

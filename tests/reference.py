"""Naive Bayes in plain Python, straight from the formulas, for the engines to be held to."""

import functools
import math
import unicodedata
from collections import Counter
from datetime import UTC, datetime
from fractions import Fraction


def is_missing(value):
    return value is None or (isinstance(value, float) and not math.isfinite(value))


def log(x):
    return math.log(x) if x > 0 else -math.inf


def words(text):
    return _split(text) if isinstance(text, str) else [word for word in text if word is not None]


@functools.cache
def _split(text):
    spaced = ""
    for character in text:
        name = unicodedata.name(character, "")
        if name.startswith(("CJK UNIFIED", "HIRAGANA LETTER", "KATAKANA LETTER")):
            spaced += f" {character} "
        else:
            spaced += character if unicodedata.category(character)[0] in "LMN" else " "
    return spaced.replace("İ", "i").lower().replace("ς", "σ").split()


def share(count, total, outcomes, alpha):
    return (count + alpha) / (total + alpha * outcomes) if total + alpha else 1 / outcomes


def moments(entries, ddof):
    """The mean, and the variance or None where there is no spread. Exact until the end."""
    return _moments(tuple(entries), ddof)


@functools.cache
def _moments(entries, ddof):
    n = sum(Fraction(w) for _, w, _ in entries)
    mean = sum(Fraction(w) * Fraction(x) for x, w, _ in entries) / n
    deviation = sum(Fraction(w) * (Fraction(x) - mean) ** 2 for x, w, _ in entries)
    return mean, float(deviation / (n - ddof)) if deviation and n > ddof else None


def date_parts(value):
    """The weekday, the month and, unless it is a date, the hour."""
    if not isinstance(value, datetime):
        return value.weekday(), value.month
    value = value.astimezone(UTC) if value.tzinfo else value
    return value.weekday(), value.month, value.hour


def term(kind, x, mine, everyone, alpha, ddof):
    """`mine` and `everyone` are (value, weight, decay) of one class and of all."""
    n = sum(w for _, w, _ in mine)
    if kind == "categorical":
        levels = {value for value, _, _ in everyone}
        count = sum(w for value, w, _ in mine if value == x)
        return log(share(count, n, len(levels), alpha)) if x in levels else 0.0
    if kind == "calendar":
        total = 0.0
        for i, part in enumerate(date_parts(x)):
            own, every = ([(date_parts(v)[i], w, d) for v, w, d in e] for e in (mine, everyone))
            total += term("categorical", part, own, every, alpha, ddof)
        return total
    if kind == "gaussian":
        whole_mean, whole = moments(everyone, ddof) if everyone else (0, None)
        if whole is None:
            return 0.0
        mean, variance = moments(mine, ddof) if mine else (whole_mean, None)
        decays = any(d is not None for _, _, d in mine)
        if variance is None or (decays and n * n < 1.5 * sum(w * d for _, w, d in mine)):
            variance = whole
        return -0.5 * (math.log(2 * math.pi * variance) + float(Fraction(x) - mean) ** 2 / variance)
    if kind == "poisson":
        rate = (sum(value * w for value, w, _ in mine) + alpha) / (n + alpha)
        return x * math.log(rate) - rate - math.lgamma(x + 1)

    def counted(entries):
        counts = Counter()
        for text, w, _ in entries:
            for word in set(words(text)) if kind == "bernoulli" else words(text):
                counts[word] += w
        return counts

    counts, vocabulary, asked = counted(mine), counted(everyone), words(x)
    if kind == "bernoulli":
        chances = {word: share(counts[word], n, 2, alpha) for word in vocabulary}
        return sum(log(p if w in asked else (1 - p) * (p < 1 - 1e-13)) for w, p in chances.items())
    if kind == "complement":
        counts = {word: count - counts[word] for word, count in vocabulary.items()}
    total = sum(counts.values())
    logs = (log(share(counts[w], total, len(vocabulary), alpha)) for w in asked if w in vocabulary)
    return sum(logs) * (-1 if kind == "complement" else 1)


def joint(rows, query, kinds, alpha=1.0, prior="smoothed", ddof=0, weight=None, half_life=None):
    """{label: joint log-probability}. Labels are in "y"; with a half-life, seconds are in "t"."""
    rows = [row for row in rows if not is_missing(row["y"])]
    rows = [row for row in rows if not weight or (not is_missing(row[weight]) and row[weight])]
    newest = half_life and max(row["t"] for row in rows)
    decays = [half_life and 0.5 ** ((newest - row["t"]) / half_life) for row in rows]
    weights = [
        (row[weight] if weight else 1) * (d or 1) for row, d in zip(rows, decays, strict=True)
    ]
    table = list(zip(rows, weights, decays, strict=True))
    labels = sorted({row["y"] for row in rows})
    scores = {}
    for label in labels:
        size = sum(w for row, w, _ in table if row["y"] == label)
        smoothing = alpha if prior == "smoothed" else 0
        chance = share(size, sum(weights), len(labels), smoothing)
        scores[label] = log(1 / len(labels) if prior == "uniform" else chance)
        for name, kind in kinds.items():
            if not is_missing(query.get(name)):
                filled = [(r["y"], (r[name], w, d)) for r, w, d in table if not is_missing(r[name])]
                mine = [entry for y, entry in filled if y == label]
                scores[label] += term(kind, query[name], mine, [e for _, e in filled], alpha, ddof)
    return scores


def posterior(scores):
    best = max(scores.values())
    if best == -math.inf:
        return dict.fromkeys(scores)
    total = sum(math.exp(score - best) for score in scores.values())
    return {label: math.exp(score - best) / total for label, score in scores.items()}

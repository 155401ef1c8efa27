"""Splits the log odds of one class against its rivals into what each term gives."""

import numpy as np

from lazynb.base.arrays import Floats, Indices
from lazynb.bayes.decision import best_other, first_best, posterior


def runner_up(joint: Floats, present: np.ndarray, favoured: Indices) -> Indices:
    """The likeliest class but the favoured one, even if it is ruled out; NO_CHOICE if none."""
    is_other = present & (np.arange(len(joint))[:, None] != favoured)
    likeliest = best_other(joint, favoured)
    return np.where(likeliest >= 0, likeliest, first_best(np.where(is_other, 0.0, -np.inf)))


def contrast(joint: Floats, present: np.ndarray, favoured: Indices, against_all: bool) -> Floats:
    """Classes by rows: 1 for the favoured class, and -1 shared out among its rivals.

    The rival is the runner-up. Against all, each other class has a share by how likely it is for
    this row, so that a class that is out of the question has no say. A row with nothing to
    compare is all 0.
    """
    classes, rival = np.arange(len(joint))[:, None], runner_up(joint, present, favoured)
    is_favoured, shares = classes == favoured, (classes == rival).astype(np.float64)
    if against_all:
        likely = posterior(np.where(is_favoured, -np.inf, joint))
        shares = np.where(np.isnan(likely), shares, likely)
    is_compared = (is_favoured & present).any(axis=0) & (rival >= 0) & ~np.isnan(joint[0])
    signed: Floats = (is_favoured - shares) * is_compared
    return signed


def log_odds(terms: Floats, contrast: Floats) -> Floats:
    """Terms (classes, perhaps by columns, by rows) as what each adds for the favoured class."""
    odds: Floats = np.einsum("k...r,kr->...r", terms, contrast)
    if np.isnan(odds).any():  # a class that has no say may have an infinite term
        has_a_say = np.expand_dims(contrast != 0, tuple(range(1, terms.ndim - 1)))
        odds = np.einsum("k...r,kr->...r", np.where(has_a_say, terms, 0.0), contrast)
        odds[np.isnan(odds)] = 0.0
    return odds


def spread_of_rivals(contrast: Floats) -> Floats:
    """What several rivals together take from the log odds, beyond their terms' weighted mean."""
    shares = np.maximum(-contrast, 0.0)
    entropy: Floats = -(shares * np.log(np.where(shares > 0, shares, 1.0))).sum(axis=0)
    return entropy

"""The search for terms, on small seeded tables."""

import numpy as np
import pytest

from lazynb.bayes.calibration.formulas import cell_term, gaussian_term
from lazynb.bayes.calibration.search.counting import SampleCounts
from lazynb.bayes.calibration.search.ensemble import Ensemble, Member
from lazynb.bayes.calibration.search.model import Part, Sample
from lazynb.bayes.calibration.search.newton import Problem
from lazynb.bayes.calibration.search.rows import FittedRows, fitted_rows
from lazynb.bayes.calibration.search.selection import select_terms
from lazynb.bayes.calibration.search.simplifying import simplified
from lazynb.stats.crossing import Standardised

pytestmark = pytest.mark.filterwarnings("error")


def sample_of(columns, label, classes, weight=1.0, own=None):
    order = np.lexsort([*columns[::-1], label])
    weight = np.broadcast_to(weight, len(label)).astype(float)
    own = np.minimum(weight, 1) if own is None else own
    return Sample([c[order] for c in columns], label[order], classes, weight[order], own[order])


def log_prior_of(sample):
    at = fitted_rows(len(sample.label), sample.classes)
    own = (np.arange(sample.classes)[:, None] == sample.label[at]) * sample.own[at]
    counts = np.bincount(sample.label, sample.weight, sample.classes)[:, None] - own
    with np.errstate(all="ignore"):
        return np.log(counts / counts.sum(axis=0))


def select(sample, other_terms=None, interactions=True):
    log_prior = log_prior_of(sample)
    if other_terms is None:
        other_terms = np.empty((sample.classes, 0, log_prior.shape[1]))
    return select_terms(sample, log_prior, other_terms, interactions)


def levels(part, columns):
    values = columns[part.column]
    if part.cuts is None:
        return values if part.most is None else np.minimum(values, part.most + 1)
    return np.where(np.isnan(values), -1, np.searchsorted(part.cuts, values, side="right"))


def recounted(term, sample, weight, asked):
    by_class = (np.arange(sample.classes)[:, None] == sample.label) * weight
    matches = np.ones((len(weight), len(asked[0])), dtype=bool)
    chain = [by_class @ matches]
    for part in term:
        matches &= levels(part, sample.columns)[:, None] == levels(part, asked)
        chain.append(by_class @ matches)
    return cell_term(chain)


def recounted_gaussian(gaussian, sample, weight, asked):
    column, centre, scale, _ = gaussian
    z = Standardised(centre, scale).of(sample.columns[column])
    by_class = (np.arange(sample.classes)[:, None] == sample.label) * weight * ~np.isnan(z)
    z, count = np.nan_to_num(z), by_class.sum(axis=1, keepdims=True)
    mean = (by_class * z).sum(axis=1, keepdims=True) / count.clip(1e-300)
    squares = (by_class * (z - mean) ** 2).sum(axis=1, keepdims=True)
    return gaussian_term(Standardised(centre, scale).of(asked[column]), count, mean, squares)


def log_loss(selection, sample, asked, truth):
    scores = (np.log(np.bincount(sample.label, sample.weight)) + selection.intercepts)[:, None]
    scores = scores + np.zeros(len(truth))
    for term, weight in zip(selection.terms, selection.weights, strict=True):
        scores += weight * recounted(term, sample, sample.weight, asked)
    for gaussian in selection.gaussians:
        scores += gaussian.weight * recounted_gaussian(gaussian, sample, sample.weight, asked)
    return (np.logaddexp.reduce(scores) - scores[truth, np.arange(len(truth))]).mean()


def noise(rng, rows):
    codes = [rng.integers(0, count, rows) for count in (2, 3, 5, 20, 200)]
    return codes + [rng.normal(size=rows) for _ in range(5)]


def informative(rng, rows, classes=3):
    label = rng.integers(0, classes, rows)
    code = np.where(rng.random(rows) < 0.4, label, rng.integers(0, 5, rows))
    number = np.where(rng.random(rows) < 0.1, np.nan, rng.normal(label))
    return [code, number, rng.integers(0, 4, rows).astype(float)], label


def assert_sound(selection, classes):
    assert selection.intercepts.shape == (classes,)
    assert (selection.weights > 0).all()
    assert all(1 <= len(term) <= 3 for term in selection.terms)
    assert all(g.weight > 0 and g.scale > 0 for g in selection.gaussians)
    for numbers in (
        selection.weights,
        selection.intercepts,
        selection.other_weights,
        selection.gaussians,
    ):
        assert np.isfinite(numbers).all()


def test_cell_term_by_hand():
    totals, cell = np.array([[5.5], [3.5]]), np.array([[0.0], [4.0]])
    assert np.exp(cell_term([totals, cell])).ravel() == pytest.approx([0.3 / 0.6, 0.7 / 0.4])
    assert cell_term([totals, cell, 0 * cell]) == pytest.approx(0)


def test_gaussian_term_is_zero_without_a_value_or_without_rows():
    none, z = np.zeros((2, 1)), np.array([np.nan, 1.5])
    assert gaussian_term(z, none, none, none) == pytest.approx(0)
    assert gaussian_term(z, none + 9, none + 1, none + 2)[:, 0] == pytest.approx(0)


def test_leaving_a_row_out_equals_recounting():
    rng = np.random.default_rng(0)
    copies, decay = rng.integers(1, 4, 60), rng.uniform(0.1, 1, 60)
    sample = sample_of(*informative(rng, 60), 4, copies * decay, decay)
    index = np.arange(0, 60, 3)
    counts = SampleCounts(sample, FittedRows.of(sample, index, log_prior_of(sample)[:, index]))
    term = (Part(1, (0.0, 1.0)), Part(0, None), Part(2, (2.0,)))
    for at, row in enumerate(index):
        weight = sample.weight - sample.own * (np.arange(60) == row)
        asked = [column[[row]] for column in sample.columns]
        for prefix in (term[:1], term[:2], term):
            expected = recounted(prefix, sample, weight, asked)
            assert counts.log_term(prefix)[:, [at]] == pytest.approx(expected)
        gaussian = counts.columns[1].gaussian()
        expected = recounted_gaussian(gaussian, sample, weight, asked)
        assert counts.log_term(gaussian)[:, [at]] == pytest.approx(expected)


def test_no_nearby_weights_fit_better():
    rng = np.random.default_rng(0)
    sample = sample_of([], rng.integers(0, 3, 500), 3)
    rows = FittedRows.of(sample, np.arange(500), log_prior_of(sample))
    terms = rng.normal(size=(6, 3, 500)) + np.linspace(-0.5, 1, 6)[:, None, None] * rows.is_label
    problem = Problem(rows, (terms[:, 1:] - terms[:, :1]).astype(np.float32), np.ones(6))
    fit = problem.solve(np.zeros(6), np.zeros(3))
    assert fit.weights[0] == 0 < fit.weights[-1]
    for nudge in rng.normal(0, 0.02, (50, 9)):
        nudged = problem.at((fit.weights + nudge[:6]).clip(0), fit.intercepts + nudge[6:])
        assert nudged.loss > fit.loss - 0.01


@pytest.mark.parametrize("kind", [np.intp, float])
@pytest.mark.parametrize("rows", [2_000, 10_000])
def test_parity_is_learned(kind, rows):
    rng = np.random.default_rng(rows)

    def table(rows):
        a, b = rng.integers(0, 2, (2, rows))
        return [*noise(rng, rows), a.astype(kind), b.astype(kind)], a ^ b

    sample = sample_of(*table(rows), 2)
    assert log_loss(select(sample), sample, *table(200)) < 0.02
    assert all(len(term) == 1 for term in select(sample, interactions=False).terms)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_noise_stays_near_the_prior(classes, seed):
    rng = np.random.default_rng(seed)
    sample = sample_of(noise(rng, 1_000), rng.integers(0, classes, 1_000), classes)
    asked, truth = noise(rng, 4_000), rng.integers(0, classes, 4_000)
    of_prior = -np.log(np.bincount(sample.label) / 1_000)[truth].mean()
    assert log_loss(select(sample), sample, asked, truth) < of_prior + 0.01


def test_a_weight_acts_like_copies():
    columns, label = informative(np.random.default_rng(0), 300)
    weighted = select(sample_of(columns, label, 3, 3.0), interactions=False)
    copied = sample_of([column.repeat(3) for column in columns], label.repeat(3), 3)
    copied = select(copied, interactions=False)
    assert weighted.terms == copied.terms
    assert weighted.weights == pytest.approx(copied.weights, abs=1e-3)


def test_other_terms_get_weights_without_any_column():
    rng = np.random.default_rng(0)
    sample = sample_of([], rng.integers(0, 2, 500), 2)
    is_label = np.arange(2)[:, None] == sample.label
    telling, misleading = rng.normal(is_label), rng.normal(-1.0 * is_label)
    telling[:, 0], telling[:, 1], misleading[0, 2] = np.nan, -np.inf, -1e300
    selection = select(sample, np.stack([telling, misleading], axis=1))
    assert selection.other_weights == pytest.approx([1, 0], abs=0.25)


@pytest.mark.parametrize("weight", [1.0, 1e6, 1e-60, 1e100, 0.0, "decay"])
@pytest.mark.parametrize(("rows", "classes"), [(0, 2), (1, 2), (2, 2), (3, 2), (50, 1), (200, 5)])
def test_awkward_tables(rows, classes, weight):
    rng = np.random.default_rng(0)
    label = np.arange(rows) % min(classes, 3)
    number = rng.normal(label)
    columns = [
        np.zeros(rows, np.intp),
        np.arange(rows),
        np.full(rows, np.nan),
        np.full(rows, 7.0),
        np.where(label == 1, np.nan, 7.0),
        number * 1e300,
        number * 1e-320,
        np.where(number > 1, np.inf, np.tanh(number) * 1.7e308),
    ]
    weight = np.logspace(0, -320, rows) if weight == "decay" else weight
    assert_sound(select(sample_of(columns, label, classes, weight)), classes)


def test_a_column_of_unique_values_is_left_out():
    columns, label = informative(np.random.default_rng(0), 500)
    selection = select(sample_of([*columns, np.arange(500)], label, 3))
    assert all(part.column != 3 for term in selection.terms for part in term)


def test_the_scale_of_a_number_changes_nothing():
    (code, number, _), label = informative(np.random.default_rng(0), 500)
    usual, huge = (select(sample_of([code, number * unit], label, 3)) for unit in (1, 1e90))
    assert huge.weights == pytest.approx(usual.weights, abs=1e-4)


def test_a_wide_table_keeps_its_telling_column():
    rng = np.random.default_rng(0)
    label = rng.integers(0, 2, 300)
    columns = [*rng.normal(size=(200, 300)), rng.normal(3 * label)]
    selection = select(sample_of(columns, label, 2), interactions=False)
    assert 200 in [g.column for g in selection.gaussians] + [
        term[0].column for term in selection.terms
    ]


def test_many_classes():
    rng = np.random.default_rng(0)
    label = rng.integers(0, 300, 1_200)
    selection = select(sample_of([label // 3, rng.normal(size=1_200)], label, 300))
    assert_sound(selection, 300)
    assert (Part(0, None),) in selection.terms


def test_fitted_rows_keep_classes_in_proportion():
    assert fitted_rows(5, 2).tolist() == [0, 1, 2, 3, 4]
    at = fitted_rows(50_000, 10)
    assert (np.diff(at) > 0).all()
    assert np.ptp(np.bincount(at // 5_000)) <= 1


def test_rare_values_are_pooled_without_an_interaction():
    rng = np.random.default_rng(0)
    label = rng.integers(0, 4, 5_000)
    code = 1 + np.where(rng.random(5_000) < 0.2, label, rng.integers(0, 1_000, 5_000))
    terms = select(sample_of([code, rng.normal(label)], label, 4)).terms
    assert (Part(0, None, 32),) in terms
    assert all(len(term) == 1 for term in terms)


@pytest.mark.parametrize("third_matters", [False, True])
def test_a_triple_becomes_a_pair_unless_its_third_column_matters(third_matters):
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(0, 2, (3, 1_200))
    sample = sample_of([a, b, c], a ^ (b * third_matters) ^ c ^ (rng.random(1_200) < 0.1), 2)
    rows = FittedRows.of(sample, np.arange(1_200), log_prior_of(sample))
    counts, triple = SampleCounts(sample, rows), tuple(Part(i, None) for i in range(3))
    held = Ensemble.fitted(rows, [(Member.of(triple, counts.log_term(triple)), 1.0)], np.zeros(2))
    wanted = triple if third_matters else triple[::2]
    assert simplified(held, counts).selection(0).terms == [wanted]

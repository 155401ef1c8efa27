"""Text, lists and columns of counts."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB

from lazynb import LazyNBWarning, NaiveBayes
from lazynb.base.words import split_text
from tests import reference
from tests.conftest import ENGINES
from tests.tables import labelled, public

PEERS = {"multinomial": MultinomialNB, "bernoulli": BernoulliNB, "complement": ComplementNB}
SENTENCE = "İSTANBUL'da ΟΔΟΣ naïve e\u0301 हिन्दी x_y\t3½\n中文カな 😀 𝐀b \\w"
WORDS = [
    "istanbul",
    "da",
    "οδοσ",
    "naïve",
    "e\u0301",
    "हिन्दी",
    "x",
    "y",
    "3½",
    "中",
    "文",
    "カ",
    "な",
    "𝐀b",
    "w",
]


def test_one_definition_of_a_word(engine):
    assert split_text(SENTENCE) == WORDS
    for kind in ("multinomial", "bernoulli"):
        table = engine.model(labelled(A=[SENTENCE]), kinds={"x": kind}).probabilities()
        assert table["value"].drop_nulls().to_list() == sorted(WORDS)


@pytest.mark.parametrize(
    ("engine", "form"),
    [
        (name, form)
        for name in ENGINES
        for form in ("text", "list", "columns")
        if form != "list" or name not in ("sqlite", "mysql", "mariadb")  # they have no list type
    ],
    indirect=["engine"],
)
@pytest.mark.parametrize("kind", PEERS)
def test_equals_scikit_learn(engine, kind, form):
    rng = np.random.default_rng(1)
    y = rng.integers(0, 3, 60)
    lists = [[f"w{w}" for w in rng.integers(label, 9 + label, rng.integers(0, 8))] for label in y]
    counts = CountVectorizer(analyzer=list).fit_transform(lists).toarray()
    rows = {
        "text": pl.DataFrame({"x": [" ".join(words) for words in lists]}),
        "list": pl.DataFrame({"x": lists}),
        "columns": pl.DataFrame(counts),
    }[form]
    prior = "uniform" if kind == "complement" else "empirical"
    model = engine.model(
        rows.with_columns(y=y), kinds=dict.fromkeys(rows.columns, kind), prior=prior, alpha=0.7
    )
    wanted = PEERS[kind](alpha=0.7).fit(counts, y).predict_proba(counts)
    assert model.predict_proba(rows).to_numpy() == approx(wanted, abs=1e-9)
    assert list(model.predict_proba(rows.row(1, named=True)).values()) == approx(
        wanted[1], abs=1e-9
    )


def test_a_bag_is_normalised_over_columns_that_are_not_asked():
    table = labelled("a b", A=[(3, 1)], B=[(3, 9)])
    model = NaiveBayes(table, "y", kinds={"a": "multinomial", "b": "multinomial"})
    assert model.predict_proba({"a": 1}) == approx({"A": 0.7, "B": 0.3})


def test_one_stray_word_does_not_decide(engine):
    sports = ["the team won the match", "a late goal won the cup", "the coach praised the team"]
    shows = ["the film won an oscar", "the singer released an album", "a new film about a singer"]
    model = engine.model(labelled(sports=sports, entertainment=shows), kinds={"x": "multinomial"})
    assert (
        model.predict({"x": "the team scored a goal and the coach deserves an oscar"}) == "sports"
    )


def test_chinese_needs_no_segmenter(engine):
    model = engine.model(
        labelled(体育=["足球比赛", "篮球比赛"], 娱乐=["电影明星"]), kinds={"x": "multinomial"}
    )
    assert model.predict({"x": "今天有球赛"}) == "体育"


@pytest.mark.parametrize("kind", ["multinomial", "bernoulli"])
def test_empty_null_and_huge_texts(engine, kind):
    huge = f"{'lorem' * 10} {'ipsum' * 10} " * 100_000  # 10 MB
    model = engine.model(labelled(A=[huge, "", None], B=["dolor", "..."]), kinds={"x": kind})
    assert model.predict(pl.DataFrame({"x": [huge, "dolor", "", None]})).to_list()[:2] == ["A", "B"]
    assert model.predict_proba({"x": None}) == approx({"A": 4 / 7, "B": 3 / 7})


@pytest.mark.filterwarnings("ignore:Values never seen")
def test_a_column_with_no_words(engine):
    for kind in PEERS:
        model = engine.model(labelled(A=["", None], B=["!"]), kinds={"x": kind})
        assert model.predict_proba({"x": "word"}) == approx({"A": 0.6, "B": 0.4})


@pytest.mark.filterwarnings("ignore:Values never seen")
def test_real_titles_held_out_equal_scikit_learn():
    works = (
        public("modeldata", "tate_text")
        .select("title", y=pl.col("medium").str.starts_with("Photograph"))
        .drop_nulls()
    )
    held = np.random.default_rng(0).random(len(works)) < 0.2
    train, test = works.filter(~held), works.filter(held)
    counter = CountVectorizer(analyzer=reference.words)
    peer = MultinomialNB().fit(counter.fit_transform(train["title"]), train["y"])
    counts = counter.transform(test["title"])
    model = NaiveBayes(train, "y", kinds={"title": "multinomial"}, prior="empirical")
    assert model.predict_proba(test).to_numpy() == approx(peer.predict_proba(counts), abs=1e-9)
    assert model.score(test) == approx(peer.score(counts, test["y"]))
    assert model.score(test) > 1 - test["y"].mean()


def test_prose_that_was_taken_for_a_category_gets_advice():
    model = NaiveBayes(pl.DataFrame({"text": ["see you soon", "win cash"], "y": [0, 1]}), "y")
    with pytest.warns(LazyNBWarning, match="the kind multinomial"):
        model.predict({"text": "win a free prize now"})

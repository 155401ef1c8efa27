"""Column kinds: what each needs from an engine, and its log terms."""

from lazynb.base.options import Kind
from lazynb.bayes.kinds.amounts import (
    BernoulliColumns,
    ComplementColumns,
    MultinomialColumns,
    Poisson,
)
from lazynb.bayes.kinds.base import Likelihood
from lazynb.bayes.kinds.binned import Binned
from lazynb.bayes.kinds.categorical import Categorical
from lazynb.bayes.kinds.gaussian import Gaussian
from lazynb.bayes.kinds.words import BernoulliWords, ComplementWords, MultinomialWords
from lazynb.stats.features import Feature

_OF_VALUES: dict[Kind, type[Likelihood]] = {
    "categorical": Categorical,
    "gaussian": Gaussian,
    "binned": Binned,
    "poisson": Poisson,
    "multinomial": MultinomialColumns,
    "bernoulli": BernoulliColumns,
    "complement": ComplementColumns,
}
_OF_WORDS: dict[Kind, type[Likelihood]] = {
    "multinomial": MultinomialWords,
    "bernoulli": BernoulliWords,
    "complement": ComplementWords,
}


def likelihood_of(feature: Feature) -> type[Likelihood]:
    return (_OF_WORDS if feature.is_words else _OF_VALUES)[feature.kind]

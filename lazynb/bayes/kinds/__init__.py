"""Column kinds: what each needs from an engine, and its log terms."""

from lazynb.base.options import Kind
from lazynb.bayes.kinds import amounts, base, binned, calendar, categorical, gaussian, words
from lazynb.stats.features import Feature

# For a column of values, and for one of words.
_LIKELIHOODS: dict[Kind, tuple[type[base.Likelihood], ...]] = {
    "categorical": (categorical.Categorical,),
    "gaussian": (gaussian.Gaussian,),
    "binned": (binned.Binned,),
    "calendar": (calendar.Calendar,),
    "poisson": (amounts.Poisson,),
    "multinomial": (amounts.MultinomialColumns, words.MultinomialWords),
    "bernoulli": (amounts.BernoulliColumns, words.BernoulliWords),
    "complement": (amounts.ComplementColumns, words.ComplementWords),
}


def likelihood_of(feature: Feature) -> type[base.Likelihood]:
    """The class that scores a feature."""
    return _LIKELIHOODS[feature.kind][feature.is_words]

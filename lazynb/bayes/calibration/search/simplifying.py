"""Replaces a triple by a pair inside it, where the third part is only there by chance."""

from lazynb.bayes.calibration.search.counting import SampleCounts
from lazynb.bayes.calibration.search.ensemble import Ensemble, Member

_LEAST_LIKENESS = 0.9  # a correlation
_CHANCE_GAIN = 10.0  # nats that the luckiest of many noise columns may add to a strong pair


def simplified(ensemble: Ensemble, counts: SampleCounts) -> Ensemble:
    """The ensemble with a pair in place of each triple that says, and gains, little more."""
    for triple in [member for member, _ in ensemble.survivors() if len(member.parts) == 3]:
        *parent, last = triple.parts
        pairs = [Member.of((part, last), counts.log_term((part, last))) for part in parent]
        pair = max(pairs, key=triple.likeness)
        if triple.likeness(pair) >= _LEAST_LIKENESS:
            simpler = ensemble.replacing(triple, pair)
            if simpler.fit.loss < ensemble.fit.loss + _CHANCE_GAIN:
                ensemble = simpler
    return ensemble

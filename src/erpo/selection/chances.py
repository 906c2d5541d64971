"""From features to the chance of being right: three logistic models in a row.

The first weighs each contender's vote, the second ranks the contenders, and the third says how
often a pick like this one is right. The best of many estimates needs a model of its own: the
second's is too high where samples disagree, and too low where many different ones agree.
`benchmarks/selection.py --refit` prints the weights, from the development problems alone.
"""

from collections.abc import Mapping

import numpy as np

from erpo.consensus.agreement import Array, kappa
from erpo.selection.features import Features, agreement_features, rival_shares
from erpo.selection.trials import Trial

Weights = Mapping[str, float]

VOTE_WEIGHTS: Weights = {
    "bias": -3.69,
    "passes_examples": 1.16,
    "contending": 2.32,
    "faulty": -1.2,
    "crashes": -1.2,
    "variety": 2.2,
    "echoes": -0.58,
    "odd_type": -1.32,
    "ignores_parameter": -1.47,
    "typical_code": 0.54,
    "short_code": -1.16,
    "odd_constants": -0.57,
}
RANK_WEIGHTS: Weights = {
    "bias": -3.19,
    "behaviours": -2.04,
    "passes_examples": 0.29,
    "contending": 1.17,
    "faulty": -1.28,
    "variety": 1.05,
    "echoes": -0.68,
    "odd_type": -0.08,
    "ignores_parameter": -1.07,
    "typical_cluster": 0.3,
    "short_cluster": -0.94,
    "odd_constants": -0.14,
    "agreement": 2.08,
    "close_agreement": 0.35,
    "probes_won": 0.34,
    "weakest_support": 0.59,
}
PICK_WEIGHTS: Weights = {
    "bias": 0.24,
    "rank": 0.79,
    "rivals": -0.49,
    "wordings": 0.66,
    "failing": -1.45,
    "simple_cluster": -0.49,
    "short_for_statement": -0.37,
}

# These are set by judgement: the development problems have no large inputs and one answer each.
SLOW_LOG_ODDS = -1.5
FAILED_EXAMPLE_SHARE, FAILED_EXAMPLE_SHARE_WITH_SEVERAL_ANSWERS = 0.01, 0.5
# Of the development programs that were set aside, 18 of 3,535 were right.
SET_ASIDE_CHANCE = 0.005


def chances(trial: Trial, own: Features, compared: Trial) -> list[float]:
    """A chance for each program. Agreement is read on the probes of `compared`."""
    found = [0.0] * len(trial.programs)
    contenders = trial.contenders
    similarity = kappa(compared.votes(contenders))
    features = with_rank(with_agreement(own, compared, similarity), similarity)
    rank, as_pick = features["rank"], log_odds(features, PICK_WEIGHTS)
    # Each of the others stays at least as far behind the best as it ranks.
    odds = np.minimum(as_pick, rank - rank.max() + as_pick[rank.argmax()])
    odds += SLOW_LOG_ODDS * np.isin(contenders, list(trial.slow))
    estimates = (probability(odds) * _share_despite_examples(trial)).tolist()
    for index in trial.coded:
        found[index] = min(SET_ASIDE_CHANCE, min(estimates) / 2)
    for index, estimate in zip(contenders, estimates, strict=True):
        found[index] = estimate
    return found


def with_agreement(
    own: Features, compared: Trial, similarity: Array, weights: Weights = VOTE_WEIGHTS
) -> Features:
    return own | agreement_features(compared, similarity, probability(log_odds(own, weights)))


def with_rank(features: Features, similarity: Array, weights: Weights = RANK_WEIGHTS) -> Features:
    rank = log_odds(features, weights)
    return features | {"rank": rank, "rivals": rival_shares(similarity, probability(rank))}


def _share_despite_examples(trial: Trial) -> float:
    """Contenders fail an example only where every sample does."""
    if any(trial.passes_examples or [True]):
        return 1.0
    unchecked = trial.problem.several_answers and not trial.problem.checker
    return FAILED_EXAMPLE_SHARE_WITH_SEVERAL_ANSWERS if unchecked else FAILED_EXAMPLE_SHARE


def log_odds(features: Features, weights: Weights) -> Array:
    terms = [weight * features[name] for name, weight in weights.items() if name != "bias"]
    return np.asarray(weights["bias"] + np.sum(terms, axis=0))


def probability(odds: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-odds)))

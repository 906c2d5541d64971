"""The numbers that a contender's chance is estimated from. Each is an array, an entry a program."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from erpo.consensus.agreement import Array, behaviours, mean_with_others, support
from erpo.consensus.pcr import Votes, is_responsive
from erpo.judging.types import Outcome, Status
from erpo.problems.problem import Problem
from erpo.problems.python_source import signature
from erpo.selection.source_signs import Source, read_source, statement_length
from erpo.selection.trials import Fault, Trial, echoed_share

Features = dict[str, Array]

# The weight of an imagined program that agrees with none, so that a few weak allies count little.
DOUBT = 0.3
# Kappa to this power is near 0 unless two programs almost always agree.
CLOSENESS = 4
# The weights were fitted on at most 100 samples, and must not be stretched far past those.
MOST_WORDINGS = 40
USUAL_WORDS_A_NODE = 0.75
MOST_SHORTFALL_FOR_STATEMENT = 1.5
_KIND_OF_ANNOTATION = {"int": "0", "float": "0", "bool": "bool", "str": "'"}
_KIND_OF_ANNOTATION |= {"list": "[", "tuple": "(", "dict": "{"}


def own_features(trial: Trial) -> Features:
    """How each contender looks, before asking who agrees with it."""
    problem, contenders = trial.problem, trial.contenders
    fair = trial.on_usable_probes()
    votes = fair.votes(contenders)
    texts = [trial.programs[index] or "" for index in contenders]
    read = {text: read_source(problem, text) for text in set(texts)}
    sources = [read[text] for text in texts]
    uses = Counter(idea for source in sources for idea in source.ideas)
    sizes = np.log([source.size + 3 for source in sources])
    clusters = behaviours(votes)
    variety = np.array([_entropy(row) for row in votes])
    typical = np.array([sum(uses[idea] for idea in s.ideas) / (uses.total() or 1) for s in sources])
    typical -= typical.mean()
    shortfall = np.maximum(np.median(sizes) - sizes, 0)
    passes = trial.passes_examples
    vouched = np.array([bool(passes and passes[index]) for index in contenders])
    asked = math.log((statement_length(problem) + 3) / USUAL_WORDS_A_NODE)
    features = {
        "passes_examples": vouched,
        "contending": [len(contenders) / len(trial.programs)] * len(contenders),
        "failing": [trial.faults.count(Fault.FAILS) / len(trial.programs)] * len(contenders),
        "behaviours": [max(clusters) / len(contenders)] * len(contenders),
        "faulty": [trial.faults[index] is not None for index in contenders],
        "crashes": [_crashed_share(fair.outcomes[index]) for index in contenders],
        "variety": np.minimum(variety / (np.quantile(variety, 0.75) + 0.1), 1),
        "echoes": list(map(echoed_share(problem, fair.probes), votes)),
        "odd_type": _odd_type_shares(problem, [fair.outcomes[index] for index in contenders]),
        "ignores_parameter": [bool(source.unused_parameters) for source in sources],
        "typical_code": typical,
        "short_code": shortfall,
        "typical_cluster": _cluster_means(typical, clusters),
        "short_cluster": _cluster_means(shortfall, clusters),
        "simple_cluster": _cluster_means(np.maximum(np.quantile(sizes, 0.75) - sizes, 0), clusters),
        "short_for_statement": ~vouched * np.clip(asked - sizes, 0, MOST_SHORTFALL_FOR_STATEMENT),
        "wordings": np.log(_wordings(sources, votes, clusters)),
        "odd_constants": [math.log1p(source.unexplained_constants) for source in sources],
    }
    return {name: np.asarray(values, dtype=float) for name, values in features.items()}


def agreement_features(trial: Trial, similarity: Array, weights: Array) -> Features:
    """Who agrees with each contender, where a program's vote counts by its weight."""
    votes = trial.votes(trial.contenders)
    backing = support(votes, weights) if trial.probes else np.zeros((len(votes), 1))
    return {
        "agreement": mean_with_others(similarity, weights, DOUBT),
        "close_agreement": mean_with_others(similarity**CLOSENESS, weights, DOUBT),
        "probes_won": (backing == 1).mean(axis=1),
        "weakest_support": backing.min(axis=1),
    }


def rival_shares(similarity: Array, chances: Array) -> Array:
    """How much of all the contenders' chances lies with those that behave otherwise."""
    return np.asarray((1 - similarity**CLOSENESS) @ chances / chances.sum())


def _cluster_means(values: Array, clusters: list[int]) -> Array:
    """A behaviour that takes little code is often a shortcut."""
    return np.asarray(np.bincount(clusters, values) / np.bincount(clusters))[clusters]


def _wordings(sources: Sequence[Source], votes: Votes, clusters: list[int]) -> list[int]:
    """In how many ways each behaviour was written. Copies of one program are one witness."""
    ways = {(cluster, source.ideas) for cluster, source in zip(clusters, sources, strict=True)}
    counts = Counter(cluster for cluster, _ in ways)
    return [
        min(counts[cluster], MOST_WORDINGS) if is_responsive(row) else 1
        for cluster, row in zip(clusters, votes, strict=True)
    ]


def _crashed_share(row: Sequence[Outcome]) -> float:
    """Running out of time is left out: a plain, slow program is often right."""
    crashed = (outcome.status not in (Status.OK, Status.TIME_LIMIT) for outcome in row)
    return sum(crashed) / max(len(row), 1)


def _entropy(row: Sequence[str | None]) -> float:
    counts = Counter(vote for vote in row if vote is not None)
    return sum(count / len(row) * math.log(len(row) / count) for count in counts.values())


def _odd_type_shares(problem: Problem, rows: Sequence[Sequence[Outcome]]) -> list[float]:
    """Against the annotation or, without one, the type that most programs give on each probe."""
    declared = signature(problem.starter_code, problem.entry_point or "")
    promised = _KIND_OF_ANNOTATION.get(
        declared.returns.partition("[")[0].lower() if declared else ""
    )
    if problem.rules.json_values and promised == "(":
        promised = "["
    kinds = [[_kind(outcome) for outcome in row] for row in rows]
    counts = [Counter(filter(None, column)) for column in zip(*kinds, strict=True)]
    expected = [promised or max(count, key=count.__getitem__, default="") for count in counts]
    return [
        sum(kind not in ("", wanted) for kind, wanted in zip(row, expected, strict=True))
        / max(len(row), 1)
        for row in kinds
    ]


def _kind(outcome: Outcome) -> str:
    """The first character of a literal tells its type."""
    if not outcome.vote:
        return ""
    if outcome.detail in ("True", "False"):
        return "bool"
    first = outcome.vote[0]
    if first in "-0123456789":
        return "0"
    if first in "'\"":
        return "'"
    return first if first in "[({N" else "other"

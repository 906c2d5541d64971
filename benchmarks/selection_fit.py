"""Fits the weights in erpo.selection.chances. `selection.py --refit` calls it."""

from dataclasses import replace
from random import Random
from statistics import fmean

import numpy as np
from scipy.optimize import minimize

from erpo.consensus.agreement import kappa
from erpo.selection import chances
from erpo.selection.features import own_features
from erpo.selection.trials import NOT_RUN

# Smaller groups are drawn from each problem's samples, so that the weights suit any number.
WEIGHT_BY_GROUP_SIZE = {16: 1.0, 4: 0.25, 1: 0.25}
# A harder problem is made of an easy one by removing nearly all its right and nearly right samples.
HARDER_WEIGHT = 0.5
EASY_RIGHT_SAMPLES = 17
RIGHT_SAMPLES_LEFT = (0, 0, 1, 2, 3, 4)
NEARLY_RIGHT_AGREEMENT, NEARLY_RIGHT_SHARE_LEFT = 0.7, 0.25
RIDGE = 0.3


def refit(labelled):
    """The three sets of weights, from (trial, passed) pairs. Failing an example needs no model."""
    groups = [
        (trial, np.array(passed, float)[trial.contenders], weight)
        for trial, passed, weight in with_drawn_groups(labelled)
        if trial.contenders and any(trial.passes_examples or [True])
    ]
    trials, labels, weights = zip(*groups, strict=True)
    compared = [trial.on_usable_probes() for trial in trials]
    similarities = [kappa(trial.votes(trial.contenders)) for trial in compared]

    own = list(map(own_features, trials))
    vote = fit(own, labels, weights, chances.VOTE_WEIGHTS)
    rows = zip(own, compared, similarities, strict=True)
    agreed = [chances.with_agreement(*row, vote) for row in rows]
    rank = fit(agreed, labels, weights, chances.RANK_WEIGHTS)
    ranked = [chances.with_rank(*row, rank) for row in zip(agreed, similarities, strict=True)]
    best = [[features["rank"].argmax()] for features in ranked]
    picks = [{name: f[name][i] for name in f} for f, i in zip(ranked, best, strict=True)]
    right = [passed[i] for passed, i in zip(labels, best, strict=True)]
    return vote, rank, fit(picks, right, weights, chances.PICK_WEIGHTS)


def with_drawn_groups(labelled):
    random = Random(0)
    for trial, passed in labelled:
        yield trial, passed, 1.0
        for size, weight in WEIGHT_BY_GROUP_SIZE.items():
            if size < len(passed):
                yield *only(trial, passed, random.sample(range(len(passed)), size)), weight
        if sum(passed) >= EASY_RIGHT_SAMPLES:
            yield *only(trial, passed, harder_rows(trial, passed, random)), HARDER_WEIGHT


def harder_rows(trial, passed, random):
    votes = trial.votes()
    right = [index for index, ok in enumerate(passed) if ok]
    usual = max((votes[index] for index in right), key=votes.count)

    def stays(row):
        agreement = fmean([a == b for a, b in zip(row, usual, strict=True)] or [0])
        return agreement < NEARLY_RIGHT_AGREEMENT or random.random() < NEARLY_RIGHT_SHARE_LEFT

    wrong = [index for index, ok in enumerate(passed) if not ok and stays(votes[index])]
    return sorted(wrong + random.sample(right, random.choice(RIGHT_SAMPLES_LEFT)))


def only(trial, passed, rows):
    columns = ("programs", "outcomes", "passes_examples", "faults")
    drawn = {c: [getattr(trial, c)[i] for i in rows] for c in columns if getattr(trial, c)}
    smaller = replace(trial, **drawn)
    # One that was set aside among all the samples has not had the further probes.
    ran = zip(*(smaller.outcomes[i] for i in smaller.contenders), strict=True)
    complete = [place for place, column in enumerate(ran) if NOT_RUN not in column]
    return smaller.on(complete), [passed[i] for i in rows]


def fit(features, labels, group_weights, names):
    """Logistic regression with a weight for each group, plus a loss for ranking within it."""
    names = [name for name in names if name != "bias"]
    y = np.concatenate(labels)
    columns = [np.concatenate([f[name] for f in features]) for name in names]
    x = np.column_stack([np.ones(len(y)), *columns])
    group = np.repeat(np.arange(len(labels)), list(map(len, labels)))
    share = (group_weights / np.bincount(group))[group]
    ranking = (np.bincount(group, y) > 0) * group_weights
    ridge = np.array([0] + [RIDGE] * len(names))

    def loss(weights):
        z = x @ weights
        odds = np.exp(z)
        total, right = np.bincount(group, odds), np.bincount(group, odds * y) + 1e-30
        value = share @ (np.logaddexp(0, z) - y * z) + ranking @ np.log(total / right)
        slope = share * (chances.probability(z) - y)
        slope += ranking[group] * odds * (1 / total[group] - y / right[group])
        return value + ridge @ weights**2, x.T @ slope + 2 * ridge * weights

    found = minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").x
    return {name: round(float(w), 2) for name, w in zip(["bias", *names], found, strict=True)}

import math

import pytest

from erpo.errors import ErpoError
from erpo.training.correction import corrected, mean_gap
from erpo.training.micro_batches import Rollout


def test_the_weight_is_the_ratio_of_probabilities_and_at_most_two():
    sampled, own = [0.5, 0.4, 0.1, 1e-320], [0.5, 0.2, 0.15, 1.0]
    rollout = Rollout((1,), (2, 3, 4, 5), tuple(map(math.log, sampled)), -1.0)
    result = corrected(rollout, list(map(math.log, own)))
    assert result.importance == pytest.approx([1, 0.5, 1.5, 2])
    assert [math.exp(logprob) for logprob in result.logprobs] == pytest.approx(own)


def test_the_gap_counts_equal_samples_each_and_lets_no_signs_cancel():
    rollout = Rollout((1,), (2, 3), (-1.0, -2.0), 0.0)
    exact = Rollout((1,), (4,), (-3.0,), 0.0)
    assert mean_gap([rollout, rollout, exact], {rollout: [-1.25, -1.75], exact: [-3.0]}) == 0.2


def test_a_sampler_that_runs_another_model_ends_the_run():
    rollout = Rollout((1,), (2, 3), (-1.0, -2.0), 0.0)
    with pytest.raises(ErpoError, match=r"4\.0 nats a token"):
        mean_gap([rollout], {rollout: [-5.0, -6.0]})

import math

import pytest

from erpo.training.advantages import group_normalised

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def differences(with_peer):
    (found,) = with_peer("verl", "verl_oracle.py")
    return found


@pytest.mark.parametrize("term", ["advantages", "mask", "clipped_loss", "kl", "importance"])
def test_each_term_equals_verl_s_on_random_batches(differences, term):
    assert differences[term] < 1e-8


def test_a_token_s_kl_is_capped_where_verl_caps_it(differences):
    assert differences["kl_cap"] == [10, 10]


def test_a_whole_update_has_the_loss_and_gradient_of_verl_s_terms(differences):
    assert differences["update"]["loss"] < 1e-5
    assert differences["update"]["gradient"] < 1e-4


def test_the_manual_s_settings_give_verl_the_scores_of_whole_groups(with_peer, doubling, doublers):
    replies, scores = doublers
    (found,) = with_peer("verl", "verl_rewards.py", *doubling, *replies)
    assert found["scores"] == {"a": pytest.approx(scores), "b": [1, 1], "c": [1, 0]}
    assert found["logged"] == [{"score": score} for score in scores]
    assert found["advantages"]["a"] == pytest.approx(group_normalised(scores), abs=1e-5)
    assert all(map(math.isnan, found["without_buffer"]["a"]))

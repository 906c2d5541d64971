from collections import Counter

import pytest

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def found(with_peer, doubling):
    """One process runs them all, so it also starts one engine after another."""
    (result,) = with_peer("vllm", "vllm_checks.py", *doubling, "sampling", "adapter", "all")
    return result


def assert_follows_the_trained_weights(run):
    """A look has the gap to the weights of the look before, and the gap to the present ones."""
    assert run["kept_step"] == 3
    assert max(look[-1] for look in run["looks"]) < 1e-4
    assert sum(look[0] > 1e-2 for look in run["looks"]) == 3
    assert [0 < row["sampler_gap"] < 1e-4 for row in run["metrics"]] == [True] * 3


@pytest.mark.parametrize("trained", ["adapter", "all"])
def test_after_each_step_vllm_follows_the_new_weights_and_not_the_old(found, trained):
    assert_follows_the_trained_weights(found[trained])


@pytest.mark.parametrize("trained", ["adapter", "all"])
def test_each_of_two_ranks_has_an_engine_that_follows_them_too(with_peer, doubling, trained):
    """An adapter trains under DDP, and all weights under FSDP."""
    for rank in with_peer("vllm", "vllm_checks.py", *doubling, trained, processes=2):
        assert_follows_the_trained_weights(rank[trained])


@pytest.mark.parametrize(("case", "cut_off"), [("greedy", 1), ("stopped", 0), ("ended", 0)])
def test_replies_end_as_our_sampler_s_do(found, case, cut_off):
    theirs, ours = found["sampling"][case]
    assert theirs == ours
    assert theirs[0][2] == cut_off


def test_a_seed_repeats_its_replies_also_after_an_abandoned_call(found):
    first, again, other = found["sampling"]["seeds"]
    assert first == again != other
    assert len({text for text, _, _ in first}) > 1


def test_temperature_top_k_and_top_p_give_our_sampler_s_distribution(found):
    theirs, ours = map(Counter, found["sampling"]["first_tokens"])
    assert theirs.keys() == ours.keys()
    assert len(ours) > 1
    assert max(abs(theirs[token] - ours[token]) for token in ours) < 0.1 * ours.total()
    assert found["sampling"]["gap"] < 1e-4


def test_a_long_prompt_is_skipped_and_a_broken_model_is_named(found):
    assert found["sampling"]["too_long"] == []
    assert found["sampling"]["broken"] == "BrokenModelError"

import pytest

from erpo.consensus.pcr import probe_consensus_reward

pytestmark = pytest.mark.services
OUTPUTS = [["0", "4", "6"], ["0", "4", "9"], ["0", "4", "6"], ["2", "4", "5"]]


@pytest.mark.parametrize("processes", [1, 2])
def test_grpo_trainer_trains_on_the_scores_of_whole_groups(
    with_peer, doubling, doublers, processes
):
    replies, _ = doublers
    result, *_ = with_peer("trl", "trl_steps.py", *doubling, *replies, processes=processes)
    assert len(result["steps"]) == 2
    halves_would_differ = False
    for step in result["steps"]:
        votes = [OUTPUTS[replies.index(chat[0]["content"])] for chat in step["replies"]]
        whole = probe_consensus_reward(votes)
        assert len(whole) == 8
        assert step["rewards"] == pytest.approx(whole)
        apart = probe_consensus_reward(votes[:4]) + probe_consensus_reward(votes[4:])
        halves_would_differ |= apart != whole
    assert halves_would_differ or processes == 1
    assert result["moved"] > 1e-4

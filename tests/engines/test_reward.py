import subprocess
import sys

import pytest

from erpo.errors import InputError
from erpo.rewards.groups import ConsensusReward


def test_each_group_is_scored_by_its_own_votes(doubling, doublers):
    replies, scores = doublers
    echoes = ["print(input())", "I cannot.", "print('a')", "print(input() + '')"]
    groups = [("double", replies), ("echo", echoes), ("double", replies[2:]), ("unprobed", echoes)]
    assert ConsensusReward(*doubling).score_groups(groups) == [
        scores,
        [1, 0, 1 / 3, 1],
        [1, 1],
        [0, 0, 0, 0],
    ]


def test_the_rows_are_the_problems_that_have_probes(doubling):
    rows = ConsensusReward(*doubling).rows()
    assert [row["task_id"] for row in rows] == ["double", "echo"]
    assert "Double x." in rows[0]["prompt"][0]["content"]


def test_wrong_use_is_named(doubling):
    with pytest.raises(InputError, match="No problem has a usable probe"):
        ConsensusReward(doubling[0])
    with pytest.raises(InputError, match="no such Python"):
        ConsensusReward(*doubling, python="/nowhere/python")
    reward = ConsensusReward(*doubling)
    with pytest.raises(InputError, match=r"'doubel'\. Did you mean 'double'"):
        reward.score_groups([("doubel", ["print(1)"])])
    with pytest.raises(InputError, match="must be a list"):
        reward.score_groups([("echo", "print(1)")])


def test_the_reward_does_not_import_torch():
    check = "import sys, erpo.rewards.groups; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_trl_s_rows_may_be_chats_or_text_and_in_any_order(doubling, doublers):
    from erpo.rewards.for_trl import TRLReward

    replies, scores = doublers
    chats = [[{"role": "assistant", "content": reply}] for reply in replies]
    completions = [*chats[:2], "print(input())", *chats[2:], [{"role": "assistant"}]]
    tasks = ["double", "double", "echo", "double", "double", "echo"]
    reward = TRLReward(*doubling)
    assert reward(prompts=[], completions=completions, task_id=tasks) == [
        *scores[:2],
        1,
        *scores[2:],
        0,
    ]
    with pytest.raises(InputError, match="'task_id' column"):
        reward(prompts=[], completions=completions)

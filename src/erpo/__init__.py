"""Test-time reinforcement learning for code.

Each command is a function here, and takes its flags as keywords. `run` and `judge` execute
programs in the sandbox. Nothing is imported until it is used, and judging never imports torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from erpo.commands.adapt import adapt as adapt
    from erpo.commands.doctor import doctor as doctor
    from erpo.commands.evaluate import evaluate
    from erpo.commands.export import export as export
    from erpo.commands.probe import probe as probe
    from erpo.commands.report import report as report
    from erpo.commands.solve import solve as solve
    from erpo.commands.study import study as study
    from erpo.errors import ErpoError as ErpoError
    from erpo.errors import InputError as InputError
    from erpo.judging.api import judge as judge
    from erpo.judging.api import run as run
    from erpo.rewards.for_trl import TRLReward as TRLReward
    from erpo.rewards.groups import ConsensusReward as ConsensusReward

    eval = evaluate

_PUBLIC = {
    "adapt": "commands.adapt:adapt",
    "doctor": "commands.doctor:doctor",
    "eval": "commands.evaluate:evaluate",
    "export": "commands.export:export",
    "probe": "commands.probe:probe",
    "report": "commands.report:report",
    "solve": "commands.solve:solve",
    "study": "commands.study:study",
    "judge": "judging.api:judge",
    "run": "judging.api:run",
    "ConsensusReward": "rewards.groups:ConsensusReward",
    "TRLReward": "rewards.for_trl:TRLReward",
    "ErpoError": "errors:ErpoError",
    "InputError": "errors:InputError",
}


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'erpo' has no attribute '{name}'")
    module, _, function = _PUBLIC[name].partition(":")
    return getattr(import_module(f"erpo.{module}"), function)


def __dir__() -> list[str]:
    return list(_PUBLIC)

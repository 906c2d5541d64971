"""The model writes each problem's probes, in rounds, seeing those it wrote before."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from erpo.probes import set_up_prompts
from erpo.probes.asking import request
from erpo.probes.parsing import probe_in_reply, probe_set
from erpo.probes.set_ups import can_be_probed
from erpo.problems.problem import Case, Problem
from erpo.sampling.prompts import CLOSING_FENCE, OPENING_FENCE
from erpo.sampling.sampler import Decoding, Prompt, Sampler, derive_seed
from erpo.settings import ProbeWritingSettings

ROUNDS_TOGETHER = 3
# A begun reply holds the probe alone. Any other may explain, or think, first.
BEGUN_TOKENS, EXPLAINING_TOKENS, THINKING_TOKENS = 80, 1024, 8192
BEGUN_SET_UP_TOKENS = 192
EXAMPLES_SHOWN = 3


@dataclass
class WrittenProbes:
    problem: Problem
    inputs: list[str] = field(default_factory=list)
    unreadable: int = 0
    """Replies that held no probe that parses."""

    def add(self, reply: str | None, most: int) -> None:
        probe = None if reply is None else probe_in_reply(self.problem, reply)
        if probe is None:
            self.unreadable += 1
        elif len(self.inputs) < most and probe not in probe_set(self.problem, self.inputs):
            self.inputs.append(probe)


def write_probes(
    problems: Sequence[Problem], sampler: Sampler, settings: ProbeWritingSettings
) -> list[WrittenProbes]:
    count, (temperature, chosen_tokens) = settings.probe_count, settings.probe_decoding
    if settings.probe_writing == "one-at-a-time":
        rounds, n, thinking, begun, max_tokens = count, 1, True, False, THINKING_TOKENS
    else:
        rounds, n, thinking, begun = ROUNDS_TOGETHER, count, False, sampler.begins_replies
        set_ups = any(problem.rules.library_task for problem in problems)
        begun_tokens = BEGUN_SET_UP_TOKENS if set_ups else BEGUN_TOKENS
        max_tokens = begun_tokens if begun else EXPLAINING_TOKENS
    written = [WrittenProbes(problem) for problem in problems]
    probed = [w for w in written if not w.problem.rules.library_task or can_be_probed(w.problem)]
    for round_number in range(rounds):
        wanting = [w for w in probed if len(w.inputs) < count]
        prompts = [_begun_prompt(w) if begun else _asking_prompt(w, thinking) for w in wanting]
        seed = derive_seed(settings.seed, "probes", round_number)
        decoding = Decoding(chosen_tokens or max_tokens, temperature, 1.0, top_k=50, seed=seed)
        for probes, group in zip(wanting, sampler.sample(prompts, n, decoding), strict=True):
            for completion in group.completions:
                # Half a call does not parse, but half of a program's input looks whole.
                is_partial = completion.cut_off and probes.problem.kind == "stdin"
                probes.add(None if is_partial else completion.text, count)
    return written


def _asking_prompt(written: WrittenProbes, thinking: bool) -> Prompt:
    problem = written.problem
    ask = set_up_prompts.set_up_request if problem.rules.library_task else _input_request
    return Prompt(ask(problem, probe_set(problem, written.inputs)), thinking=thinking)


def _input_request(problem: Problem, known: Sequence[str]) -> str:
    form = (
        f"one call of `{_name(problem)}` whose arguments are Python literals"
        if problem.kind == "function"
        else "the exact text of the standard input"
    )
    return request(
        f"{problem.prompt.strip()}\n\n{problem.starter_code.strip()}",
        wanted="test input",
        rules="The input must follow the stated format, respect every constraint and be short "
        "enough to write out.",
        earlier="".join(f"{_shown(problem, probe)}\n" for probe in known),
        block=f"that holds {form} and nothing else",
    )


def _begun_prompt(written: WrittenProbes) -> Prompt:
    """A small model follows no instruction, but it does continue a list."""
    problem = written.problem
    if problem.rules.library_task:
        return set_up_prompts.begun_prompt(problem, probe_set(problem, written.inputs))
    statement = f"{problem.prompt.strip()}\n\n{problem.starter_code.strip()}".strip()
    if problem.kind != "function":
        known = probe_set(problem, [])[:EXAMPLES_SHOWN] + written.inputs
        shown = "".join(
            f"Input {i}:\n{_shown(problem, probe)}\n" for i, probe in enumerate(known, 1)
        )
        text = f"{statement}\n\nList different valid inputs for this problem."
        return Prompt(text, f"{shown}Input {len(known) + 1}:\n```\n", (CLOSING_FENCE,))
    name = _name(problem)
    lines = [
        f"assert {name}({example.input}) == {example.output}"
        if isinstance(example, Case)
        else example.code.strip()
        for example in problem.examples[:EXAMPLES_SHOWN]
    ]
    lines += [f"assert {name}({probe})" for probe in written.inputs]
    text = f"{statement}\n\nWrite tests for `{name}`, each with a different kind of input."
    return Prompt(text, OPENING_FENCE + "\n".join([*lines, f"assert {name}"]), (" ==", "\n"))


def _shown(problem: Problem, probe: str) -> str:
    return f"{_name(problem)}({probe})" if problem.kind == "function" else f"```\n{probe}```"


def _name(problem: Problem) -> str:
    return (problem.entry_point or "").rpartition(".")[2]

"""How a model is asked for a library task's probe, and how its reply is read."""

import re
from collections.abc import Sequence

from erpo.probes.asking import request
from erpo.probes.set_ups import normal_set_up
from erpo.problems.fences import code_blocks
from erpo.problems.problem import Problem
from erpo.problems.snippets import context_of
from erpo.sampling.prompts import CLOSING_FENCE, OPENING_FENCE
from erpo.sampling.sampler import Prompt

_HEADING = "# Input"
_SHOWN = 3
_LINES_DROPPED = 20


def set_up_request(problem: Problem, known: Sequence[str]) -> str:
    return request(
        _statement(problem),
        wanted="small test input",
        rules="Write it as Python code that uses no network, and no file that it does not create "
        "itself.",
        earlier="".join(f"{OPENING_FENCE}{probe}{CLOSING_FENCE}\n" for probe in known),
        block=f"of code that {_duty(problem)}",
    )


def begun_prompt(problem: Problem, known: Sequence[str]) -> Prompt:
    """A list to continue, whose next item is begun as the last one was."""
    items = [*known[-_SHOWN:], _first_words(problem, known)]
    listed = "\n\n".join(f"{_HEADING} {number}\n{item}" for number, item in enumerate(items, 1))
    text = f"{_statement(problem)}\n\nList different inputs, each as code that {_duty(problem)}."
    return Prompt(text, OPENING_FENCE + listed, (CLOSING_FENCE, f"\n{_HEADING}"))


def set_up_in_reply(problem: Problem, answer: str, most_characters: int) -> str | None:
    """The last item of the last fenced block, less a last statement that was cut off."""
    blocks = code_blocks(answer.replace("\r\n", "\n"))
    item = re.split(rf"(?m)^{_HEADING} \d+\n", blocks[-1].text)[-1] if blocks else ""
    lines = item.split("\n") if len(item) <= most_characters else []
    starts = ("\n".join(lines[:end]) for end in range(len(lines), 0, -1)[:_LINES_DROPPED])
    named = (text for text in starts if (problem.entry_point or "") in text)
    return next(filter(None, (normal_set_up(problem, text) for text in named)), None)


def _statement(problem: Problem) -> str:
    """Without a snippet's last words, which ask for the solution."""
    return re.sub(r"[# \t]*BEGIN SOLUTION\s*(<code>\s*)?\Z", "", problem.prompt).strip()


def _variables(problem: Problem) -> Sequence[str]:
    context = context_of(problem.prompt) if problem.kind == "snippet" else None
    return context.variables if context else ()


def _duty(problem: Problem) -> str:
    if problem.kind == "snippet":
        return f"gives new values to {', '.join(f'`{name}`' for name in _variables(problem))}"
    return f"builds the arguments and ends in one call of `{problem.entry_point}`"


def _first_words(problem: Problem, known: Sequence[str]) -> str:
    if problem.kind == "snippet":
        return f"{_variables(problem)[0]} ="
    assignment = re.search(r"(?m)^\w+ =", known[-1]) if known else None
    return assignment[0] if assignment else problem.entry_point or ""

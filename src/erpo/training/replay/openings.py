"""Ways to begin a function for the model, each of which leads it to other programs."""

import ast
import re
import textwrap
from dataclasses import dataclass

from erpo.problems.problem import Problem
from erpo.problems.python_source import functions, parse

DOCUMENTED = "documented"
FIRST_WORDS = (DOCUMENTED, "return", "import", "", DOCUMENTED, "return", "for", DOCUMENTED, "")
_REST_OF_SIGNATURE = re.compile(r"\(.*\).*:(?=\n)")


@dataclass(frozen=True)
class Opening:
    """What follows the reply's usual start."""

    words: str = ""
    aside: str = ""
    """Shown after them while searching, but no part of the program or of what is learned."""


def rest_of_signature(reply_start: str, reply: str) -> str | None:
    """What the reply added to complete the `def` line: nothing, where that was given whole."""
    if reply_start.endswith(":"):
        return ""
    found = _REST_OF_SIGNATURE.match(reply, len(reply_start))
    return found[0] if found else None


def opening(problem: Problem, signature: str, turn: int) -> Opening:
    # Tokenizers join the indent's last space to the next word.
    indent = " " * (7 if "." in (problem.entry_point or "") else 3)
    word, begun = FIRST_WORDS[turn % len(FIRST_WORDS)], f"{signature}\n{indent}"
    if word == DOCUMENTED:
        docstring = textwrap.indent(f'"""\n{_statement(problem)}\n"""', f"{indent} ")
        return Opening(begun, f" {docstring.lstrip()}\n{indent}")
    return Opening(f"{begun} {word}") if word else Opening()


def _statement(problem: Problem) -> str:
    """A statement that is code has its words in a docstring."""
    tree = parse(problem.prompt)
    holder = tree and functions(tree).get(problem.entry_point or "", tree)
    words = holder and ast.get_docstring(holder)
    return (words or problem.prompt).replace('"""', "").strip()

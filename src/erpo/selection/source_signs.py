"""What a program's text suggests, beside the statement and the other programs."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from erpo.problems.problem import Problem
from erpo.problems.python_source import functions, parse

_EVERYDAY_CONSTANTS = (None, 0, 1, 2, "", " ", "\n", "__main__")
_EXAMPLE_LINE = re.compile(r"^[ \t]*(?:assert|>>>) .*$", re.MULTILINE)
_WORD = re.compile(r"[^\W\d_]+")


@dataclass(frozen=True)
class Source:
    size: int = 0
    """Nodes of the syntax tree."""
    ideas: frozenset[str] = frozenset()
    """The kinds of node, the methods, the built-ins and the constants that it uses."""
    unused_parameters: tuple[str, ...] = ()
    unexplained_constants: int = 0
    """Those that the statement does not mention, outside its examples."""


def read_source(problem: Problem, program: str) -> Source:
    tree = parse(program)
    if tree is None:
        return Source()
    defined = functions(tree)
    entry = defined.get(problem.entry_point or "")
    bodies = [line for function in defined.values() for line in function.body]
    nodes = list(_nodes(bodies if entry else tree.body))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
    parameters = [parameter.arg for parameter in entry.args.args] if entry else []
    own = {name.id for name in names if isinstance(name.ctx, ast.Store)}.union(parameters)
    constants = {node.value for node in nodes if isinstance(node, ast.Constant)}
    constants = {c for c in constants if not isinstance(c, int) or c.bit_length() < 1000}
    statement = _EXAMPLE_LINE.sub("", problem.prompt)
    ideas = {type(node).__name__ for node in nodes} | (read - own) | set(map(repr, constants))
    ideas |= {"." + node.attr for node in nodes if isinstance(node, ast.Attribute)}
    return Source(
        len(nodes),
        frozenset(ideas),
        tuple(name for name in parameters if name not in read and name != "self"),
        sum(c not in _EVERYDAY_CONSTANTS and str(c) not in statement for c in constants),
    )


def statement_length(problem: Problem) -> int:
    """Its words, less those of its examples and of the code that it gives."""
    words = Counter(_WORD.findall(_EXAMPLE_LINE.sub("", problem.prompt)))
    return (words - Counter(_WORD.findall(problem.starter_code))).total()


def _nodes(statements: list[ast.stmt]) -> Iterator[ast.AST]:
    for statement in statements:
        is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        if not is_docstring:
            yield from ast.walk(statement)

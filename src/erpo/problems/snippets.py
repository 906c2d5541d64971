"""The given code of a snippet problem, read from its statement as DS-1000 writes it."""

import ast
import functools
import re
from dataclasses import dataclass

from erpo.problems.python_source import parse, parse_starter

_RESULTS = re.compile(r"^(\w[\w, ]*) = \.\.\. *# put solution|(?:\bin|\bset) `(\w+)", re.MULTILINE)
_PLACEHOLDER = "load_data"


@dataclass(frozen=True)
class Context:
    """A probe runs between `given` and `derived`, and sets variables of its choice."""

    imports: str
    given: str
    """The statement's own example, without imports and what it leaves to `load_data()`."""
    derived: str
    """The statements that need what `load_data()` stands for."""
    header: str
    """The beginning of the function, where the snippet is a function's body."""
    result: str
    """An expression for the answer, once the snippet has run."""
    variables: tuple[str, ...]
    missing: tuple[str, ...]
    """The variables to which the statement gives no value."""


def is_function_body(statement: str) -> bool:
    return bool(re.search(r"\n[ \t]+#+ BEGIN SOLUTION\s*\Z", statement))


@functools.lru_cache(maxsize=2048)
def context_of(statement: str) -> Context | None:
    """None if the statement names no value as its answer, as when it asks for a plot."""
    code, closing_words = _parts(statement)
    tree = parse_starter(code)
    if tree is None or not tree.body:
        return None
    nodes, header, needed = tree.body, "", []
    if is_function_body(statement) and isinstance(function := nodes[-1], ast.FunctionDef):
        nodes, header = nodes[:-1], "\n".join(code.split("\n")[function.lineno - 1 :])
        parameters = [parameter.arg for parameter in function.args.args]
        needed = parameters[: len(parameters) - len(function.args.defaults)]
        result = f"{function.name}({', '.join(needed)})"
    else:
        result = ", ".join("".join(names) for names in _RESULTS.findall(closing_words))
    if not result or not parse(result):
        return None

    imports: list[ast.stmt] = []
    given: list[ast.stmt] = []
    derived: list[ast.stmt] = []
    missing: list[str] = []
    for node in nodes:
        used = {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}
        if isinstance(node, ast.Import | ast.ImportFrom):
            imports.append(node)
        elif _PLACEHOLDER in used:
            missing += assigned_names([node])
        elif used.isdisjoint([*missing, *assigned_names(derived)]):
            given.append(node)
        else:
            derived.append(node)
    missing += [name for name in needed if name not in missing + assigned_names(given + derived)]
    variables = tuple(dict.fromkeys(missing + assigned_names(given)))
    parts = ("\n".join(map(ast.unparse, part)) for part in (imports, given, derived))
    return Context(next(parts), next(parts), next(parts), header, result, variables, (*missing,))


def assigned_names(statements: list[ast.stmt]) -> list[str]:
    """The variables that top-level assignments set."""
    targets = [t for node in statements if isinstance(node, ast.Assign) for t in node.targets]
    names = (node for target in targets for node in ast.walk(target) if isinstance(node, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def _parts(statement: str) -> tuple[str, str]:
    """The given code, and the words after it that name the answer."""
    before_snippet = statement.rstrip().removesuffix("<code>")
    code, _, closing_words = before_snippet.rpartition("<code>")[2].partition("</code>")
    return code.strip("\n"), closing_words

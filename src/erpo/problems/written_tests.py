"""Tests as a record holds them: assert statements, or inputs and outputs as JSON values."""

import ast
from typing import Any

from erpo.judging.literals import parse_arguments, parse_literal, to_literal
from erpo.problems.asserts import read_assert
from erpo.problems.problem import Case, Check, Problem, Test
from erpo.problems.python_source import parse
from erpo.problems.record import Record, check_nesting

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


def as_text(value: Any) -> str:
    """Standard input or output, which may be stored as a number or as a list of lines."""
    if isinstance(value, str):
        return value
    if type(value) in (int, float):
        return to_literal(value)
    if isinstance(value, list) and all(type(line) in (str, int, float) for line in value):
        return "".join(as_text(line) + "\n" for line in value)
    raise ValueError(f"standard input and output must be text, not {value!r:.60}")


def literal(value: Any) -> str:
    check_nesting([value])
    return to_literal(value)


def needed_entry_point(record: Record, problem: Problem) -> str:
    if problem.entry_point is None:
        raise record.error(
            "the tests call a function that the problem never names. Add 'entry_point'."
        )
    return problem.entry_point


def written_items(record: Record, name: str) -> list[Any]:
    """A list, or one text of assert statements, as in a spreadsheet's cell."""
    text = record.get(name)
    if not isinstance(text, str) or "assert" not in text or text.lstrip().startswith(("[", "{")):
        return record.items(name)
    tree = parse(text.strip())
    if tree and all(isinstance(statement, ast.Assert) for statement in tree.body):
        return list(map(ast.unparse, tree.body))
    return [text]


def require_an_effect(test: Test, record: Record) -> None:
    """Tests written for pytest or unittest would pass every program, since nothing calls them."""
    tree = parse(test.code) if isinstance(test, Check) else None
    if tree and all(map(_only_prepares, tree.body)):
        raise record.error(
            "this test only defines things, so every program would pass. "
            "Write its assert statements outside any function, or call the function."
        )


def _only_prepares(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(ast.Compare(ast.Name("__name__"))):  # A test does not run as `__main__`.
            return True
        case ast.Assign(value=value) | ast.Expr(value):
            return not any(isinstance(node, ast.Call) for node in ast.walk(value))
    return isinstance(statement, _DEFINITIONS)


def read_tests(record: Record, name: str, problem: Problem) -> list[Test]:
    tests: list[Test] = []
    for number, item in enumerate(written_items(record, name), 1):
        part = Record(
            f"{record.where}, item {number} of '{name}'", item if isinstance(item, dict) else {}
        )
        if isinstance(item, dict):
            tests.append(_case(part, problem))
            continue
        if not isinstance(item, str) or "assert" not in item:
            raise part.error("must be an assert statement or an object with 'input' and 'output'.")
        test = read_assert(item, needed_entry_point(record, problem))
        if test is None:
            raise part.error(f"not valid Python: {item!r:.80}.")
        require_an_effect(test, part)
        tests.append(test)
    return tests


def _case(part: Record, problem: Problem) -> Case:
    given: Any = part.require("input")
    if "output" not in part.fields:
        raise part.missing("output")
    expected = part.get("output")
    try:
        if problem.kind == "stdin":
            return Case(as_text(given).replace("\r\n", "\n"), as_text(expected))
        if isinstance(given, list | dict):
            raise ValueError('write the arguments as one string, such as "[1, 2], 3"')
        given = given.strip() if isinstance(given, str) else literal(given)
        expected = expected.strip() if isinstance(expected, str) else literal(expected)
        parse_arguments(given)
        parse_literal(expected)
    except ValueError as error:
        quotes = " A string needs its quotes." if "literal" in str(error) else ""
        raise part.error(f"{error}.{quotes}") from None
    return Case(given, expected)

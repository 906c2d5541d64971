"""This project's own format, of which HumanEval's records are a special case."""

import re
from dataclasses import replace

from erpo.judging.types import Suite
from erpo.problems import python_source
from erpo.problems.asserts import called_function, read_check_function
from erpo.problems.examples import asserted_function, function_examples, stdin_examples
from erpo.problems.fences import code_blocks
from erpo.problems.formats import shared
from erpo.problems.problem import Problem, Rules
from erpo.problems.record import Record
from erpo.problems.statement_rules import with_statement_rules
from erpo.problems.written_tests import (
    needed_entry_point,
    read_tests,
    require_an_effect,
    written_items,
)

_PUBLIC_FIELDS = ("entry_point", "starter_code", "examples", "checker", "contest_date")
_DEFINITION = re.compile(r"\bdef \w+\([^\n`]{0,400}\)(?: *->[^:\n`]{1,100})?")
_NAMED_FUNCTION = re.compile(
    r"\b(?:write|implement|define|complete|create) (?:\w+ ){0,3}function,? (?:named |called )?"
    r"`?(\w+\([^\n`()]{0,200}\))",
    re.IGNORECASE,
)
_ABOUT_STDIN = re.compile(r"standard input|\bstdin\b|sample input|\binput\(\)", re.IGNORECASE)
_ABOUT_TESTS = re.compile(r"(?:^|_)(?:unit|hidden|private)?(?:tests?|testcases?|asserts)(?:_|$)")


def task_id(record: Record) -> str:
    is_short = "id" in record and "task_id" not in record.fields
    return record.identifier("id" if is_short else "task_id")


def problem(record: Record) -> Problem:
    prompt = shared.statement(record, "prompt")
    record.refuse_misspelt(_PUBLIC_FIELDS)
    base = Problem(
        task_id(record),
        prompt,
        starter_code=record.text("starter_code", "").replace("\r\n", "\n"),
        checker=_checker(record),
        contest_date=record.day("contest_date"),
    )
    entry_point = _entry_point(record, base)
    base = _as_function(base, entry_point) if entry_point else _as_stdin(base)
    if "examples" in record:
        base = replace(base, examples=tuple(read_tests(record, "examples", base)))
    return with_statement_rules(base)


def suite(record: Record, problem: Problem) -> Suite:
    record.refuse_misspelt(["tests"], others=["test"])
    _refuse_unread_tests(record)
    hidden = read_tests(record, "tests", problem)
    if "test" in record:
        if not isinstance(record.get("test"), str):
            raise record.error("unknown field 'test'. Did you mean 'tests'?")
        entry_point = needed_entry_point(record, problem)
        hidden += read_check_function(record.text("test"), entry_point, ())
        require_an_effect(hidden[-1], record)
    # Examples read from the statement may be misread, so they judge only when nothing else does.
    declared = "examples" in record or not hidden
    tests = shared.after_examples(problem, hidden).tests if declared else hidden
    return Suite(tests, reference=reference(record, problem))


def _refuse_unread_tests(record: Record) -> None:
    """Programs would be judged on the examples alone, and so pass far too often."""
    if "tests" in record.fields or "test" in record.fields:
        return
    for name in filter(_ABOUT_TESTS.search, record.fields):
        if re.match(r"\s*\[\s*[^\s\]]|.*\bassert", str(record.get(name)), re.DOTALL):
            raise record.error(
                f"'{name}' seems to hold tests, and would not be read. "
                "Name it 'tests', or 'examples' if they are public."
            )


def reference(record: Record, problem: Problem) -> str | None:
    """The record's right program, which may be only the body that continues the prompt."""
    solution = record.text("canonical_solution", "")
    return problem.completion_prefix + solution if solution else None


def _checker(record: Record) -> str | None:
    source = record.text("checker", "").replace("\r\n", "\n")
    if not source.strip():
        return None
    if python_source.parse(source) is None or not python_source.defines(source, "check"):
        raise record.error("'checker' must be Python that defines check(input, expected, output).")
    return source


def _entry_point(record: Record, problem: Problem) -> str | None:
    named = record.text("entry_point", "").strip().replace("()", "")
    if named:
        parts = named.split(".")
        if len(parts) > 2 or not all(part.isidentifier() for part in parts):
            raise record.error(f"'entry_point' must be `name` or `Class.name`, not {named!r:.60}.")
    else:
        asserts = [
            example for example in written_items(record, "examples") if isinstance(example, str)
        ]
        named = next(filter(None, map(called_function, asserts)), "")
        if not named and _reads_stdin(problem):
            return None
        named = named or asserted_function(problem.prompt) or ""
    signatures = (python_source.signature(code, named or None) for code in _code_in(problem))
    signature = next(filter(None, signatures), None)
    return signature.entry_point if signature else named or None


def _reads_stdin(problem: Problem) -> bool:
    """A program that reads its input may still be begun with `def main():`."""
    signature = python_source.signature(problem.starter_code)
    if signature and signature.parameters and not _ABOUT_STDIN.search(problem.starter_code):
        return False
    return bool(_ABOUT_STDIN.search(problem.prompt + problem.starter_code)) or bool(
        re.search(r"^[#* -]*Input[* -]*$", problem.prompt, re.M) and stdin_examples(problem.prompt)
    )


def _code_in(problem: Problem) -> list[str]:
    """The places where a signature may stand, the most trusted first."""
    prompt = problem.prompt
    blocks = [block.text for block in code_blocks(prompt)]
    inline = [*_DEFINITION.findall(prompt), *(f"def {f}" for f in _NAMED_FUNCTION.findall(prompt))]
    return [problem.starter_code, prompt, *blocks, *(f"{header}:" for header in inline)]


def _as_stdin(problem: Problem) -> Problem:
    examples = stdin_examples(problem.prompt)
    return replace(problem, examples=examples, completion_prefix=problem.starter_code)


def _as_function(problem: Problem, entry_point: str) -> Problem:
    places = _code_in(problem)
    code = next((code for code in places if python_source.signature(code, entry_point)), "")
    signature = python_source.signature(code, entry_point)
    prelude = python_source.supporting_code(code or problem.starter_code, entry_point)
    if signature and (
        "." in entry_point or "[" in "".join(signature.annotations) + signature.returns
    ):
        prelude = shared.star_imports(["typing"]) + prelude
    starter = python_source.up_to_signature(code, entry_point) or problem.starter_code
    is_code = python_source.parse_starter(problem.prompt) and (code == problem.prompt or not code)
    prefix = problem.prompt if is_code else starter if problem.starter_code else ""
    parameters = signature.parameters if signature else ()
    return replace(
        problem,
        kind="function",
        entry_point=entry_point,
        starter_code=starter,
        completion_prefix=prefix,
        examples=function_examples(problem.prompt, entry_point, parameters),
        rules=shared.with_nodes(Rules(prelude=prelude), signature),
    )

"""A table as CSV, Markdown or LaTeX. Names that users and models wrote stay text in each."""

import csv
import io
import re
from collections.abc import Callable

from erpo.reporting.tables import Table

_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?(e[+-]?\d+)?")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$#]")
_LATEX = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {c: f"{{{c}}}" for c in "[]*"}  # After a line's end they would be its options.
    | {c: f"${c}$" for c in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"↑": r"$\uparrow$", "↓": r"$\downarrow$"}
)


def as_csv(table: Table) -> str:
    """A cell that a spreadsheet would take for a formula begins with an apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [
            f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
            for cell in row
        ]
        for row in [table.header, *table.rows]
    )
    return text.getvalue()


def as_markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", _one_line(text))

    header, *rows = ([escaped(cell) for cell in row] for row in [table.header, *table.rows])
    rule = ["---", *["---:"] * (len(header) - 1)]
    grid = "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])
    return grid + (f"\n{escaped(' '.join(table.notes))}\n" if table.notes else "")


def as_latex(table: Table) -> str:
    header, *rows = (
        " & ".join(_one_line(cell).translate(_LATEX) for cell in row) + r" \\"
        for row in [table.header, *table.rows]
    )
    lines = [
        r"% Needs \usepackage{booktabs}.",
        *(f"% {_one_line(note)}" for note in [table.title, *table.notes] if note),
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _one_line(text: str) -> str:
    return " ".join(text.split())


FORMATS: dict[str, Callable[[Table], str]] = {"csv": as_csv, "md": as_markdown, "tex": as_latex}

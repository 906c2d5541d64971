"""What a report holds, in order. The terminal, the page and the exported files all show this."""

import re
from dataclasses import dataclass
from datetime import date

from erpo.reporting import charts, run_tables, set_tables
from erpo.reporting.answer import answer
from erpo.reporting.arms import Comparison
from erpo.reporting.charts import Chart
from erpo.reporting.findings import Findings, findings_on
from erpo.reporting.tables import Table, adaptation_table, evaluation_table
from erpo.runs.files import Row

Drawn = dict[str, Chart | None]


@dataclass(frozen=True)
class Section:
    """Tables and charts, by the names of their files."""

    title: str
    tables: dict[str, Table]
    charts: dict[str, Chart]
    remark: str = ""


@dataclass(frozen=True)
class Contents:
    comparison: Comparison
    findings: dict[str, Findings]
    """By a name for the set that suits a file."""
    answer: list[str]
    sections: list[Section]

    @property
    def tables(self) -> dict[str, Table]:
        return {name: table for section in self.sections for name, table in section.tables.items()}

    @property
    def changes(self) -> list[Row]:
        return [row for found in self.findings.values() for row in found.rows()]


def contents_of(comparison: Comparison, cutoff: date | None = None) -> Contents:
    sets = dict(zip(_file_names(comparison), comparison.sets, strict=True))
    found = {name: findings_on(s, cutoff) for name, s in sets.items() if s.tasks}
    replies = {f"replies-{name}": set_tables.replies_table(s) for name, s in sets.items()}
    results = {f"results-{name}": set_tables.results_table(f) for name, f in found.items()}
    leading: Drawn = {f"changes-{name}": charts.changes_chart(f) for name, f in found.items()}
    passes: Drawn = {f"pass-at-k-{n}": charts.pass_chart(f.problems) for n, f in found.items()}
    if own := _own_table(comparison):
        results, replies, leading, passes = {"results": own}, {}, passes, {}
    elif not found:
        results, replies = replies, {}
    sections = [
        _section(
            "Results",
            {"all-sets": run_tables.overview_table(list(found.values()))} | results,
            leading,
        ),
        _section("pass@k", {}, passes),
        _section(
            "Training",
            {"training": run_tables.training_table(comparison)},
            {f"training-{n}": chart for n, chart in charts.training_charts(comparison).items()},
            "Each method has its own reward, and a step may sample other problems than the last. "
            "With several seeds, a line is their mean and its band their range.",
        ),
        _section(
            "Calibration",
            {"calibration": run_tables.calibration_table(comparison)},
            {f"reliability-{n}": charts.reliability_chart(f.problems) for n, f in found.items()},
        ),
        _section(
            "Selection",
            {f"selection-{name}": set_tables.selection_table(f) for name, f in found.items()},
            {},
        ),
        _section(
            "What changed",
            {f"sources-{name}": set_tables.sources_table(f) for name, f in found.items()}
            | {f"dates-{name}": set_tables.dates_table(f) for name, f in found.items()}
            | replies,
            {},
        ),
    ]
    shown = [section for section in sections if section.tables or section.charts]
    return Contents(comparison, found, answer(comparison, list(found.values())), shown)


def _own_table(comparison: Comparison) -> Table | None:
    """A run by itself leads with the table that its command printed."""
    (problems, *others), runs = comparison.sets, comparison.runs
    if others or len(comparison.records) > 1 or problems.against or comparison.left_out:
        return None
    if runs:
        return adaptation_table(runs[0].summary)
    return evaluation_table(problems.arms[0].first.summary) if len(problems.arms) == 1 else None


def _section(title: str, tables: dict[str, Table], drawn: Drawn, remark: str = "") -> Section:
    filled = {name: table for name, table in tables.items() if table.rows}
    return Section(title, filled, {name: chart for name, chart in drawn.items() if chart}, remark)


def _file_names(comparison: Comparison) -> list[str]:
    words = (re.findall(r"[a-z0-9+]+", problems.name.lower()) for problems in comparison.sets)
    names = ["-".join(parts)[:60] for parts in words]
    return [
        name if name and names.count(name) == 1 else f"{name}_{place}"
        for place, name in enumerate(names, 1)
    ]

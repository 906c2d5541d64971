"""A run or a comparison as one self-contained page."""

import base64
from pathlib import Path

from erpo.reporting.charts import Chart, Lines, colours_of
from erpo.reporting.contents import Contents, contents_of
from erpo.reporting.programs import problem_views, programs_that_fit
from erpo.reporting.reading import read_comparison
from erpo.reporting.render import write_page
from erpo.reporting.tables import with_notes_once


def write_report(run: Path) -> Path:
    return write_comparison(run, contents_of(read_comparison([run])))


def write_comparison(out: Path, contents: Contents) -> Path:
    from erpo.reporting.drawing import picture  # Commands that end here need not start slowly.

    comparison, colours = contents.comparison, colours_of(contents.comparison)

    def address(chart: Chart) -> str:
        drawn = picture(chart, colours, "svg", standalone=False)
        return "data:image/svg+xml;base64," + base64.b64encode(drawn).decode()

    def legend(charts: dict[str, Chart]) -> list[str]:
        lines = (chart for chart in charts.values() if isinstance(chart, Lines))
        return list(dict.fromkeys(series.arm for chart in lines for series in chart.series))

    found = {findings.problems: findings for findings in contents.findings.values()}
    views = {s.title: problem_views(s, found.get(s)) for s in comparison.sets}
    return write_page(
        out,
        "comparison.html",
        title=comparison.title,
        records=comparison.records,
        answer=contents.answer,
        sections=contents.sections,
        tables=with_notes_once(contents.tables),
        colours=colours,
        address=address,
        legend=legend,
        views=views,
        shown=programs_that_fit([view for listed in views.values() for view in listed]),
        seeds=any(len(arm.runs) > 1 for problems in comparison.sets for arm in problems.arms),
    )

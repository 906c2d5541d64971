"""A chart as a picture."""

import io
from collections.abc import Mapping

from matplotlib import rc_context
from matplotlib.figure import Figure

from erpo.reporting.charts import GREY, Chart, Intervals, Lines
from erpo.reporting.tables import printable

LONGEST_LABEL = 36
MOST_MARKERS = 40


def picture(chart: Chart, colours: Mapping[str, str], kind: str, standalone: bool) -> bytes:
    """`kind` is svg or png. A page gives the title and the legend itself, as text."""
    with rc_context(
        {
            "text.parse_math": False,
            "svg.hashsalt": "erpo",
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.edgecolor": GREY,
            "axes.titlesize": 10,
            "grid.color": "#e9ecf0",
            "font.size": 9,
        }
    ):
        figure = Figure(layout="constrained")
        if isinstance(chart, Lines):
            _lines(figure, chart, colours, standalone)
        else:
            _intervals(figure, chart, colours)
        if standalone:
            figure.suptitle(printable(chart.title), fontsize=10)
        file = io.BytesIO()
        figure.savefig(file, format=kind, dpi=150, metadata={"Date": None} if kind == "svg" else {})
    return file.getvalue()


def _lines(figure: Figure, chart: Lines, colours: Mapping[str, str], legend: bool) -> None:
    figure.set_size_inches((6.0, 3.2) if legend else (3.6, 2.3))
    axes, lines = figure.subplots(), []
    for series in chart.series:
        colour, marker = colours[series.arm], "o" if len(series.points) < MOST_MARKERS else None
        points = list(series.points), list(series.points.values())
        (line,) = axes.plot(*points, color=colour, marker=marker, markersize=3, clip_on=False)
        lines.append(line)
        if colour == GREY:  # The base model, which arms that barely moved would hide.
            line.set(linestyle="--", zorder=3)
        if series.ranges:
            lows, highs = zip(*series.ranges.values(), strict=True)
            axes.fill_between(list(series.ranges), lows, highs, color=colour, alpha=0.15, lw=0)
    for ceiling in chart.ceilings:
        axes.axhline(ceiling, color="#1c2430", linestyle="--", linewidth=0.8)
        axes.text(0.02, ceiling, "ceiling", transform=axes.get_yaxis_transform(), va="bottom")
    if chart.kind == "samples":
        ticks = sorted({int(k) for series in chart.series for k in series.points})
        axes.set_xscale("log")
        axes.set_xticks(ticks, list(map(str, ticks)))
        axes.minorticks_off()
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, 0), min(high, 100))
    elif chart.kind == "steps":
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    else:
        axes.plot([0, 1], [0, 100], color=GREY, linestyle=":", linewidth=0.8)
        axes.set(xlim=(0, 1), ylim=(0, 100))
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    axes.grid(axis="y")
    if legend:
        names = [_short(series.arm) for series in chart.series]
        figure.legend(lines, names, loc="outside right center", frameon=False)


def _intervals(figure: Figure, chart: Intervals, colours: Mapping[str, str]) -> None:
    arms = list(next(iter(chart.panels.values())))
    figure.set_size_inches(
        4.0 + 0.07 * max(len(_short(arm)) for arm in arms), 0.8 + 0.26 * len(arms)
    )
    (row,) = figure.subplots(1, len(chart.panels), sharey=True, squeeze=False)
    for axes, (title, changes) in zip(row, chart.panels.items(), strict=True):
        axes.axvline(0, color=GREY, linewidth=0.8)
        for place, (arm, (mean, low, high)) in enumerate(changes.items()):
            axes.plot([low, high], [place, place], color=colours[arm], linewidth=2)
            axes.plot(mean, place, "o", color=colours[arm])
        axes.set_yticks(range(len(arms)), list(map(_short, arms)))
        axes.set(title=title, ylim=(len(arms) - 0.4, -0.6))
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.locator_params(axis="x", nbins=5)
        axes.grid(axis="x")


def _short(name: str) -> str:
    name, half = printable(name), LONGEST_LABEL // 2
    return name if len(name) <= LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}"

"""A report's tables and figures as files, which replace an earlier report's and nothing else."""

from collections.abc import Mapping
from pathlib import Path

from erpo.errors import InputError
from erpo.reporting.charts import colours_of
from erpo.reporting.contents import Contents
from erpo.reporting.drawing import picture
from erpo.reporting.formats import FORMATS, as_csv
from erpo.reporting.run_tables import problems_table
from erpo.reporting.tables import Table
from erpo.runs import layout
from erpo.runs.files import read_json, write_json

LISTING = ".erpo-report.json"


def files_of(contents: Contents) -> dict[str, bytes]:
    """By their paths within the report's folder."""
    texts = {
        f"{name}.{suffix}": form(table)
        for name, table in contents.tables.items()
        for suffix, form in FORMATS.items()
    }
    for name, found in contents.findings.items():
        texts[f"problems-{name}.csv"] = as_csv(problems_table(found))
    if changes := contents.changes:
        rows = [list(map(str, row.values())) for row in changes]
        texts["changes.csv"] = as_csv(Table(list(changes[0]), rows))
    colours = colours_of(contents.comparison)
    return {
        f"{layout.TABLES}/{name}": text.encode(errors="backslashreplace")
        for name, text in texts.items()
    } | {
        f"{layout.FIGURES}/{name}.{kind}": picture(chart, colours, kind, standalone=True)
        for section in contents.sections
        for name, chart in section.charts.items()
        for kind in ("svg", "png")
    }


def write_files(out: Path, files: Mapping[str, bytes]) -> None:
    """An earlier report's files go, so that none is taken for this one's."""
    folders = [out / layout.TABLES, out / layout.FIGURES]
    present = {f"{folder.name}/{path.name}" for folder in folders for path in folder.glob("*")}
    reported = (out / LISTING).exists()
    earlier = present.intersection(read_json(out / LISTING) if reported else ())
    in_the_way = [folder for folder in folders if folder.is_symlink()]
    if (out / layout.RECORD).exists():
        earlier |= present.intersection(files)  # In a run directory these names are erpo's.
    elif (out / layout.REPORT).exists() and not reported:
        in_the_way.append(out / layout.REPORT)
    in_the_way += [out / name for name in files if name in present - earlier]
    if in_the_way:
        raise InputError(f"{in_the_way[0]} is not from erpo report. Choose another --out.")

    out.mkdir(parents=True, exist_ok=True)
    for name in earlier:
        (out / name).unlink()
    write_json(out / LISTING, list(files))
    for name, data in files.items():
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_bytes(data)

import csv
import io
from pathlib import Path
from xml.etree import ElementTree

import pytest

import erpo
from erpo.reporting.formats import as_csv, as_latex, as_markdown
from erpo.reporting.tables import Table, report_text
from erpo.runs.files import write_json

TABLE = Table(["arm", "p"], [["=a|b_c\n50%", "-1.5"], ["[\\x]", "<0.001"]], ["A\nnote."], "Title")


def test_csv_keeps_numbers_and_holds_no_formula():
    rows = list(csv.reader(io.StringIO(as_csv(TABLE))))
    assert rows == [["arm", "p"], ["'=a|b_c\n50%", "-1.5"], ["[\\x]", "<0.001"]]


def test_markdown_keeps_names_as_text():
    assert as_markdown(TABLE).splitlines() == [
        "| arm | p |",
        "| --- | ---: |",
        r"| =a\|b\_c 50% | -1.5 |",
        r"| \[\\x\] | \<0.001 |",
        "",
        "A note.",
    ]


def test_latex_keeps_names_as_text():
    assert as_latex(TABLE).splitlines()[2:-2] == [
        "% A note.",
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"arm & p \\",
        r"\midrule",
        r"=a$|$b\_c 50\% & -1.5 \\",
        r"{[}\textbackslash{}x{]} & $<$0.001 \\",
    ]


def test_every_table_and_figure_is_a_file_whatever_an_arm_is_called(runs):
    name = "$\\odd$ <b>\x1b[2J"
    report = erpo.report(runs.eval("a", ["Pw"], model="a"), runs.eval("b", ["PP"], model=name))
    out = Path("erpo-report")
    for table in report["tables"]:
        assert {path.suffix for path in out.glob(f"tables/{table}.*")} == {".csv", ".md", ".tex"}
    for figure in ("changes-tasks", "pass-at-k-tasks"):
        assert (out / f"figures/{figure}.png").read_bytes().startswith(b"\x89PNG")
        assert ElementTree.parse(out / f"figures/{figure}.svg").getroot().tag.endswith("svg")
    assert "\x1b" not in report_text(report)


def test_a_report_replaces_an_earlier_one_and_no_other_file(runs, undrawn):
    erpo.report(runs.eval("a", ["Pw"], source="old"), out="out")
    Path("out/figures/mine.png").write_text("mine")
    erpo.report(runs.eval("b", ["Pw"], source="new"), out="out")
    names = {path.name for path in Path("out/figures").iterdir()}
    assert names == {"mine.png", "pass-at-k-new.png", "pass-at-k-new.svg"}


@pytest.mark.parametrize("name", ["report.html", "tables/results.tex"])
def test_a_file_of_the_users_is_not_overwritten(runs, undrawn, name):
    mine = Path("paper", name)
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(erpo.InputError, match="is not from erpo report"):
        erpo.report(runs.eval("run", ["Pw"]), out="paper")
    assert mine.read_text() == "mine"


def test_a_run_from_elsewhere_changes_nothing_outside_itself(runs, undrawn):
    run, mine = runs.eval("run", ["Pw"]), Path("mine").resolve()
    mine.write_text("mine")
    (run / "tables").mkdir()
    (run / "tables/results.csv").symlink_to(mine)
    write_json(run / ".erpo-report.json", ["../mine", str(mine)])
    erpo.report(run)
    assert mine.read_text() == "mine"

    linked = runs.eval("linked", ["Pw"])
    (linked / "figures").symlink_to(mine.parent)
    with pytest.raises(erpo.InputError, match="figures is not from erpo report"):
        erpo.report(linked)

"""The manual's commands and Python run, with a tiny model and few steps, and its links lead on.

A page is followed from top to bottom in a folder of its own. What cannot run here is marked: a
command by a comment `# needs ...`, a block by `<!-- not run: why -->` above it. Its flags are still
parsed. `<!-- file: NAME -->` above a block saves it for later commands.
"""

import json
import re
import shlex
import shutil
from itertools import pairwise, takewhile
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import erpo
from erpo.cli import app
from erpo.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODEL = re.compile(r"\b(?:HuggingFaceTB|Qwen)/[\w.-]+|\bMODEL\b")
SMALL = {"steps": 1, "limit": 2, "max_tokens": 4, "group_size": 2, "probe_count": 1}
STATEMENT = "Write `def f(x)`, which doubles x.\n\nassert f(2) == 4"
RIGHT, WRONG = "def f(x):\n    return 2 * x\n", "def f(x):\n    return x * x\n"
TASKS = ("double", "twice")
FILES = {
    "problems.jsonl": [
        {"task_id": task, "prompt": STATEMENT, "tests": ["assert f(3) == 6"]} for task in TASKS
    ],
    "samples.jsonl": [{"task_id": t, "solution": s} for t in TASKS for s in (RIGHT, WRONG) * 8],
    "probes.jsonl": [{"task_id": task, "inputs": ["0", "5"]} for task in TASKS],
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def blocks(text):
    """Each fenced block's language, its content, and any comment above it."""
    tokens = MarkdownIt().parse(text)
    for above, token in zip([None, *tokens], tokens, strict=False):
        if token.type == "fence":
            mark = above.content.strip("<!-> \n") if above and above.type == "html_block" else ""
            yield token.info, token.content, mark


def erpo_arguments(words):
    """What follows `erpo` or `-m erpo`, up to any redirection. None for another program."""
    for place, word in enumerate(words):
        starts_the_line = all("=" in earlier for earlier in words[:place])
        if Path(word).name == "erpo" and (starts_the_line or words[place - 1] == "-m"):
            return list(takewhile(lambda word: word[0] not in "<>|&", words[place + 1 :]))
    return None


def write_inputs(folder):
    (folder / "statement.md").write_text(STATEMENT)
    for name, rows in FILES.items():
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture(scope="module")
def tiny_model(random_model):
    return random_model()


@pytest.fixture(scope="module")
def finished_run(tiny_model, tmp_path_factory):
    write_inputs(folder := tmp_path_factory.mktemp("manual"))
    erpo.adapt(folder / "problems.jsonl", model=tiny_model, out=folder / "run", n=2, **SMALL)
    return folder / "run"


@pytest.fixture
def shrunk(monkeypatch):
    """Settings are checked as written, and then made small."""
    resolve = Settings.resolve.__func__

    def small(cls, *arguments, **options):
        chosen = resolve(cls, *arguments, **options)
        sizes = SMALL if getattr(chosen, "samples", None) else SMALL | {"n": 2}
        return chosen.model_copy(update={k: v for k, v in sizes.items() if k in cls.model_fields})

    monkeypatch.setattr(Settings, "resolve", classmethod(small))


@pytest.fixture
def follow(shrunk, tiny_model, finished_run, mock_endpoint, command, capsys, tmp_path, monkeypatch):
    """Follows a page's text. Gives the commands that ran."""
    write_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)
    reply = {"choices": [{"message": {"content": f"```python\n{RIGHT}```"}}]}
    mock_endpoint.respond = lambda _: (200, reply)
    monkeypatch.setattr("erpo.sampling.endpoint.base_url", lambda _: mock_endpoint.url)

    def supply_runs(text):
        made = re.findall(r"""out[ =]["']?(runs/[\w-]+)""", text)
        for run in set(re.findall(r"runs/[\w-]+", text)) - set(made):
            if not Path(run).exists():
                shutil.copytree(finished_run, run)

    def shell(line, is_marked):
        words = shlex.split(line, comments=True)
        for path in re.findall(r"(?<![\w/])(?:benchmarks|tests|\.ci)/[\w/.-]+", line):
            assert (ROOT / path).exists(), line
        if words[:1] == ["make"]:
            assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text(), line
        if (arguments := erpo_arguments(words)) is None:
            return False
        app.parse_args(arguments, exit_on_error=False, print_error=False)
        if is_marked or "# needs" in line or "-m" in words:
            return False
        supply_runs(line)
        status, _, said = command(*arguments)
        assert status == 0, f"{line}\n{said}"
        return True

    def python(source, names):
        supply_runs(source)
        capsys.readouterr()
        exec(source, names)
        printed = capsys.readouterr().out.splitlines()
        for shown in re.findall(r"^print\(.*\)  # (\[.*)", source, re.MULTILINE):
            assert shown in printed

    def follow(text):
        ran, names = [], {}
        text = MODEL.sub(tiny_model, text)
        for language, content, mark in blocks(text):
            is_marked = mark.startswith("not run:")
            assert language, f"This block names no language:\n{content}"
            if mark.startswith("file:"):
                Path(mark.removeprefix("file:").strip()).write_text(content)
            elif language in ("sh", "bash"):
                lines = content.replace("\\\n", " ").splitlines()
                ran += [line for line in lines if shell(line, is_marked)]
            elif language == "python" and not is_marked:
                python(content, names)
        return ran

    return follow


@each_page
def test_what_a_page_shows_runs(follow, page):
    ran = follow(page.read_text())
    assert ran or page.name != "README.md"


@pytest.mark.parametrize(
    ("language", "content", "complaint"),
    [
        ("sh", "erpo eval absent.jsonl --samples samples.jsonl --out run", "absent.jsonl"),
        ("sh", "torchrun -m erpo adapt --out run --stepz 1  # needs a GPU", "stepz"),
        ("sh", "python benchmarks/absent.py", "absent.py"),
        ("python", "print([1])  # [2]", r"\[2\]"),
    ],
)
def test_a_wrong_page_would_be_noticed(follow, language, content, complaint):
    with pytest.raises(Exception, match=complaint):
        follow(f"```{language}\n{content}\n```")


def anchors(page):
    tokens = tokens_of(page)
    titles = (b.content for a, b in pairwise(tokens) if a.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_links_lead_somewhere(page):
    parts = [part for token in tokens_of(page) for part in token.children or ()]
    for link in filter(None, (part.attrs.get("href") or part.attrs.get("src") for part in parts)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if "://" not in link:
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link

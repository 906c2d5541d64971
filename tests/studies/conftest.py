import pytest

from erpo.runs.files import write_rows

TINY = {"steps": 1, "group_size": 2, "n": 2, "max_tokens": 6, "probe_count": 1, "workers": 1}


@pytest.fixture(scope="session")
def tiny_sizes():
    return TINY


@pytest.fixture(scope="session")
def write_problems():
    """Problems t1, t2 and so on, each with an example and a hidden test."""

    def write(path, count=2):
        rows = (
            {
                "task_id": f"t{i}",
                "prompt": f"Add {i}.\nassert add({i}) == {2 * i}",
                "tests": [{"input": "0", "output": str(i)}],
            }
            for i in range(1, count + 1)
        )
        write_rows(path, rows)
        return path

    return write


@pytest.fixture
def study_file(tmp_path, write_problems):
    """Writes a study beside problems.jsonl and `model`, a folder that has no weights."""
    folder = tmp_path / "files"
    (folder / "model").mkdir(parents=True)
    (folder / "model/config.json").write_text("{}")
    write_problems(folder / "problems.jsonl", 6)

    def write(text):
        (folder / "mine.toml").write_text(text, newline="")
        return folder / "mine.toml"

    return write

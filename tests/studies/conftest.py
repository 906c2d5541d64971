import shutil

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


@pytest.fixture(scope="session")
def model(random_model):
    # The short context ends the thinking before each probe, to which the preset gives 8,192 tokens.
    return random_model("qwen3", max_position_embeddings=640)


@pytest.fixture
def study_file(tmp_path, write_problems, model):
    """Writes a study beside problems.jsonl and a folder `model`."""
    folder = tmp_path / "files"
    shutil.copytree(model, folder / "model")
    write_problems(folder / "problems.jsonl", 6)

    def write(text):
        (folder / "mine.toml").write_text(text, newline="")
        return folder / "mine.toml"

    return write

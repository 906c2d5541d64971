import pytest


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method erp", "'erpo'"),
        ("--group-size 0", "erpo: --group-size: Input should be greater than or equal to 2."),
        ("--steps many", "--steps"),
        ("--stpes 2", "--stpes"),
    ],
)
def test_a_wrong_flag_gets_one_line(command, tmp_path, flags, message):
    status, _, error = command("adapt", "--model", "m", "--out", tmp_path / "run", *flags.split())
    assert (status, error.count("\n")) == (2, 1)
    assert message in error

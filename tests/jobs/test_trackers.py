from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from erpo.ranks import ALONE
from erpo.runs.files import read_rows
from erpo.settings import AdaptSettings
from erpo.training.trackers import logging_metrics


def row(step, reward):
    return {"step": step, "reward": reward, "kl": None}


def test_tensorboard_shows_each_step_of_a_resumed_run_once(tmp_path):
    settings = AdaptSettings(trackers=["tensorboard"])
    with logging_metrics(tmp_path, [], settings, ALONE) as log:
        log(row(1, 0.25))
        log(row(2, 0.125))  # Its checkpoint was never saved.
    with logging_metrics(tmp_path, [row(1, 0.25)], settings, ALONE) as log:
        log(row(2, 0.5))
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [(event.step, event.value) for event in events.Scalars("reward")] == [
        (1, 0.25),
        (2, 0.5),
    ]
    assert read_rows(tmp_path / "metrics.jsonl") == [row(1, 0.25), row(2, 0.5)]


def test_wandb_logs_offline_into_the_run(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "home"))
    import wandb

    settings = AdaptSettings(trackers=["wandb"], steps=7)
    try:
        with logging_metrics(tmp_path, [row(1, 0.25)], settings, ALONE) as log:
            log(row(2, 0.625))
            assert (wandb.run.offline, wandb.run.config["steps"]) == (True, 7)
        assert wandb.run is None
    finally:
        wandb.teardown()
    (file,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
    assert all(text in file.read_bytes() for text in (b"reward", b"0.25", b"0.625"))


def test_a_missing_tracker_is_named_at_once(adapt_line, command, tmp_path, monkeypatch):
    monkeypatch.setattr("erpo.commands.adapt.find_spec", lambda name: None)
    status, _, said = command(*adapt_line(tmp_path / "run", "--trackers wandb"))
    assert (status, "pip install wandb" in said) == (2, True)
    assert not (tmp_path / "run").exists()

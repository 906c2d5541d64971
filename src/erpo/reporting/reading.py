"""Finding the arms, seeds and sets in run directories and studies."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from erpo.errors import InputError
from erpo.evaluation.summary import counted
from erpo.judging.types import Status
from erpo.reporting.arms import BASE, Arm, Comparison, Kind, Measurement, ProblemSet, Training
from erpo.reporting.naming import (
    JUDGING,
    SAMPLING,
    run_named_by,
    told_apart,
    training_names,
    with_folders,
)
from erpo.runs import layout
from erpo.runs.directory import read_record
from erpo.runs.files import Row, by_task, read_json, read_rows

_NEEDED = {"study": layout.STUDY, "adapt": layout.METRICS}


@dataclass
class _Entry:
    label: str
    kind: Kind
    seed: int
    conditions: Row
    measurement: Measurement
    training: Training | None = None


@dataclass
class _Pile:
    """What has been found for one set of problems."""

    name: str
    problems: dict[str, Row] = field(default_factory=dict)
    adapted: bool = False
    entries: list[_Entry] = field(default_factory=list)


def read_comparison(directories: Sequence[Path]) -> Comparison:
    given = {folder.resolve(): folder for folder in directories}.values()
    records = {folder: read_record(folder) for folder in given}
    reader = _Reader()
    # In this order: an evaluation may be of a run's model, and picks take an evaluation's verdicts.
    for command, read in (
        ("study", reader.read_study),
        ("adapt", reader.read_adapt),
        ("eval", reader.read_eval),
        ("solve", reader.read_solve),
    ):
        for folder, record in records.items():
            if record.get("command") != command:
                continue
            if not (folder / _NEEDED.get(command, layout.SUMMARY)).exists():
                reader.left_out.append(f"{folder} is unfinished.")
                continue
            try:
                read(folder, record)
            except (KeyError, TypeError, FileNotFoundError) as error:
                raise InputError(f"{folder} is not as erpo wrote it: {error!r}.") from error
    return reader.comparison()


class _Reader:
    def __init__(self) -> None:
        self.left_out: list[str] = []
        self._titles: list[str] = []
        self._piles: dict[object, _Pile] = {}
        self._trainings: list[Training] = []
        self._records: dict[str, Row] = {}

    def read_study(self, study: Path, _record: Row) -> None:
        manifest = read_json(study / layout.STUDY)
        self._titles.append(": ".join(filter(None, [manifest["name"], manifest["description"]])))
        for arm in manifest["arms"]:
            for run in arm["runs"]:
                self._read_arm(study, manifest["sets"], arm, run)

    def _read_arm(self, study: Path, sets: list[Row], arm: Row, run: Row) -> None:
        trained = arm["kind"] == "train" and run["run"]
        training = self._training(study / run["run"], arm["name"]) if trained else None
        sources = Counter(listed["source"] for listed in sets)
        for listed in (listed for listed in sets if listed["name"] in run["evaluations"]):
            folder = study / run["evaluations"][listed["name"]]
            if training and folder == training.folder / layout.AFTER:
                record, summary = read_record(training.folder), training.summary["after"]
            else:
                record, summary = read_record(folder), read_json(folder / layout.SUMMARY)
            if arm["kind"] == "base":
                self._records.setdefault(str(folder), record)
            alias = listed["name"] if sources[listed["source"]] > 1 else None
            pile = self._pile(record, study / listed["problems"], listed["name"], alias)
            pile.adapted |= listed["adapted"]
            conditions, measured = _conditions(record, training), _measurement(folder, summary)
            pile.entries.append(
                _Entry(arm["name"], arm["kind"], run["seed"], conditions, measured, training)
            )
        expected = 1 if arm["kind"] == "select" else len(sets)
        if run["error"] or len(run["evaluations"]) < expected:
            missing = [s["name"] for s in sets[:expected] if s["name"] not in run["evaluations"]]
            where = f" on {', '.join(missing)}" if run["evaluations"] and missing else ""
            state = f"failed{where}: {run['error']}" if run["error"] else f"is unfinished{where}."
            self.left_out.append(f"{arm['name']}, seed {run['seed']}, {state}")

    def read_adapt(self, folder: Path, record: Row) -> None:
        settings, conditions = record["settings"], _conditions(record)
        training = self._training(folder, settings["method"])
        pile = self._pile(record, folder / layout.PROBLEMS)
        pile.adapted = True
        pile.entries.append(_Entry(BASE, "base", settings["seed"], conditions, training.before))
        if training.summary:
            after = _measurement(folder / layout.AFTER, training.summary["after"])
            pile.entries.append(_Entry("", "train", settings["seed"], conditions, after, training))
        else:
            self.left_out.append(
                f"{folder} is unfinished, at step {len(training.metrics)} of {settings['steps']}. "
                "Only its training so far is shown."
            )

    def read_eval(self, folder: Path, record: Row) -> None:
        self._records[str(folder)], settings = record, record["settings"]
        training = None if settings["samples"] else run_named_by(record, self._trainings)
        label, seed = settings["samples"] or settings["model"], settings["seed"]
        kind: Kind = "other"
        if training:
            label, kind, seed = training.arm, "train", training.settings["seed"]
        elif not settings["samples"] and any(label == t.settings["model"] for t in self._trainings):
            label, kind = BASE, "base"
        measured = _measurement(folder, read_json(folder / layout.SUMMARY))
        self._pile(record, folder / layout.PROBLEMS).entries.append(
            _Entry(label, kind, seed, _conditions(record, training), measured, training)
        )

    def read_solve(self, folder: Path, record: Row) -> None:
        """A pick takes the verdict that another run gave the same program."""
        pile, settings = self._pile(record, folder / layout.PROBLEMS), record["settings"]
        picks = _programs(folder / layout.SOLUTIONS)
        known: dict[tuple[str, str], str] = {}
        for entry in [entry for entry in pile.entries if entry.kind != "select"]:
            programs = _programs(entry.measurement.folder / layout.SAMPLES)
            for task, statuses in entry.measurement.statuses.items():
                known[task, ""] = Status.NO_CODE
                known |= {(task, p): s for p, s in zip(programs[task], statuses, strict=True)}
            if programs == picks and len(pile.entries) > 1:
                pile.entries.remove(entry)  # It is these picks, judged.
        picked = {task: known.get((task, picks[task][0])) for task in picks if (task, "") in known}
        if not picked or None in picked.values():
            self.left_out.append(
                f"No run here judged the picks of {folder}. "
                f"Add one of `erpo eval --samples {folder / layout.SOLUTIONS}`."
            )
            return
        self._records[str(folder)] = record
        measured = Measurement(folder, {}, {task: [str(s)] for task, s in picked.items()}, {})
        label, conditions = f"{settings['selector']} selector", _conditions(record)
        pile.entries.append(_Entry(label, "select", settings["seed"], conditions, measured))

    def comparison(self) -> Comparison:
        piles = [pile for pile in self._piles.values() if pile.entries]
        if not piles:
            raise InputError(" ".join(["There is nothing to report.", *self.left_out]))
        trainings: dict[str, list[Training]] = {}
        for training, name in zip(self._trainings, training_names(self._trainings), strict=True):
            training.arm = name
            trainings.setdefault(name, []).append(training)
        numbers = [{"set": number} for number in range(1, len(piles) + 1)]
        names = told_apart([pile.name for pile in piles], numbers)
        sets = [
            ProblemSet(name, pile.problems, bool(trainings) and not pile.adapted, _arms(pile))
            for name, pile in zip(names, piles, strict=True)
        ]
        title = "; ".join(self._titles) or _title(sets[0], trainings)
        return Comparison(title, sets, trainings, self._records, self.left_out)

    def _training(self, folder: Path, name: str) -> Training:
        record = self._records[str(folder)] = read_record(folder)
        summary = read_json(folder / layout.SUMMARY) if (folder / layout.SUMMARY).exists() else {}
        before = _measurement(folder / layout.BEFORE, summary.get("before", {}))
        metrics = read_rows(folder / layout.METRICS)
        self._trainings.append(Training(name, folder, record, summary, metrics, before))
        return self._trainings[-1]

    def _pile(
        self, record: Row, problems: Path, name: str | None = None, alias: str | None = None
    ) -> _Pile:
        key = record["hashes"]["problem ids"], record["hashes"]["problems file"], alias
        pile = self._piles.setdefault(key, _Pile(name or Path(record["source"]).name))
        pile.problems = pile.problems or {row["task_id"]: row for row in read_rows(problems)}
        return pile


def _arms(pile: _Pile) -> list[Arm]:
    """Where the base or a trained model was measured twice with one seed, the larger counts."""
    entries = sorted(pile.entries, key=lambda entry: entry.kind != "base")
    labels = [entry.training.arm if entry.training else entry.label for entry in entries]
    names = told_apart(labels, [entry.conditions for entry in entries])
    folders = [entry.measurement.folder for entry in entries]
    unique = with_folders(names, [entry.seed for entry in entries], folders)
    arms: dict[str, Arm] = {}
    for entry, shared, own in zip(entries, names, unique, strict=True):
        name = shared if entry.kind in ("base", "train") else own
        runs = arms.setdefault(name, Arm(name, entry.kind, entry.conditions)).runs
        both = runs.get(entry.seed, entry.measurement), entry.measurement
        runs[entry.seed] = max(both, key=lambda run: run.summary.get("n", 0))
    return list(arms.values())


def _title(first: ProblemSet, trainings: dict[str, list[Training]]) -> str:
    models = {t.settings["model"]: None for runs in trainings.values() for t in runs}
    if trainings:
        return f"{', '.join(models)}, adapted with {', '.join(trainings)} on {first.name}"
    return f"{', '.join(arm.name for arm in first.arms)} on {first.name}"


def _conditions(record: Row, training: Training | None = None) -> Row:
    settings = record["settings"]
    judging = {name: settings[name] for name in JUDGING}
    if settings.get("samples"):
        return judging
    model = (training.settings if training else settings)["model"]
    return {"model": model} | {name: settings[name] for name in SAMPLING} | judging


def _measurement(folder: Path, summary: Row) -> Measurement:
    verdicts = by_task(read_rows(folder / layout.VERDICTS))
    statuses = {t: [sys.intern(row["status"]) for row in verdicts[t]] for t in counted(verdicts)}
    scores = {row["task_id"]: row["scores"] for row in read_rows(folder / layout.SCORES)}
    return Measurement(folder, summary, statuses, scores)


def _programs(path: Path) -> dict[str, list[str]]:
    return {
        task: [(row["solution"] or "").strip() for row in rows]
        for task, rows in by_task(read_rows(path)).items()
    }

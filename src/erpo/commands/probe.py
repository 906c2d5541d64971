"""`erpo probe`: the model writes inputs for each problem."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from erpo.commands import common
from erpo.probes.store import record_of_probes, stored_probes
from erpo.progress import say
from erpo.runs import layout
from erpo.runs.directory import describe_run, refuse_differences, refusing_unwritable
from erpo.runs.files import Row, sole_writer
from erpo.runs.stages import discard_rank_files
from erpo.settings import ProbeSettings
from erpo.shortages import explaining_shortages


def probe(
    problems: common.Source = None, *, out: str | Path, **settings: Any
) -> dict[str, list[str]]:
    """Write probes to the file `out`, or finish writing them. Returns them by task id."""
    out = Path(out)
    chosen = common.settings_of(ProbeSettings, settings, "probe", record_of_probes(out))
    common.model_name(chosen)
    ranks = common.ranks_of(chosen)
    loaded = common.chosen_problems(problems, chosen)
    described = ranks.on_first(lambda: describe_run("probe", chosen, problems, loaded))
    run = {key: described[key] for key in ("erpo_format", "command", "settings", "hashes")}

    with ExitStack() as held, explaining_shortages():
        path = ranks.on_first(lambda: held.enter_context(_claimed(out, run)))
        reply_cache = path.with_name(f".{path.name}.{layout.REPLY_CACHE}")
        sampler = common.sampler_on_demand(chosen, reply_cache, ranks)
        rows = stored_probes(path, loaded, sampler, chosen, {"run": run}, ranks)
        ranks.on_first(lambda: reply_cache.unlink(missing_ok=True))
    say(f"{sum(row['unreadable'] for row in rows)} replies held no readable probe")
    return {row["task_id"]: row["inputs"] for row in rows}


@contextmanager
def _claimed(out: Path, run: Row) -> Iterator[Path]:
    with sole_writer(out) as path:
        with refusing_unwritable(out):
            path.open("a").close()
        if earlier := record_of_probes(out):
            refuse_differences(out, earlier, run)
        else:
            discard_rank_files(path)  # Nothing says which settings they were made with.
        yield path

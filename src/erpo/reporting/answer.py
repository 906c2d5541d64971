"""What a comparison shows, in sentences. The first is the headline."""

from collections.abc import Sequence

from erpo.reporting.arms import Comparison
from erpo.reporting.contrasts import FINISHED, Contrast, level, pass_rate, share_of
from erpo.reporting.findings import Findings
from erpo.reporting.tables import percent

VERDICTS = {1: "a gain", -1: "a loss", 0: "not a clear change"}


def answer(comparison: Comparison, findings: Sequence[Findings]) -> list[str]:
    sentences = [] if findings else _without_verdicts(comparison)
    for found in findings:
        where = f"On {found.problems.title}, " if len(comparison.sets) > 1 else ""
        sentences += [where + _pass_rate(found, k) for k in found.changes]
        sentences += _selection(found) + _only_fewer_failures(found)
    sentences += [
        f"{run.arm} collapsed after step {run.summary['steps']} with seed {run.settings['seed']}: "
        f"{run.summary['collapse']}. Its results are those of step {run.summary['kept_step']}."
        for run in comparison.runs
        if run.summary.get("collapse")
    ]
    return sentences + [f"Left out: {reason}" for reason in comparison.left_out]


def _without_verdicts(comparison: Comparison) -> list[str]:
    arms = comparison.sets[0].arms
    known = {
        arm.name: percent(share) for arm in arms if (share := arm.figure("consensus")) is not None
    }
    if len(known) == 2 and arms[0].kind == "base":
        headline = "Consensus went from {}% to {}%.".format(*known.values())
    elif known:
        headline = f"Consensus is {_listed([f'{s}% for {name}' for name, s in known.items()])}."
    else:
        return ["There are no results yet." if comparison.left_out else "No problem was judged."]
    return [headline, "Without hidden tests pass@k is unknown: agreement is not correctness."]


def _pass_rate(found: Findings, k: int) -> str:
    problems, changes = found.problems, found.changes[k]
    rates = {arm.name: percent(level(arm, pass_rate(k), problems.tasks)) for arm in problems.judged}
    if not changes:
        return f"pass@{k} is {_listed([f'{rate}% for {name}' for name, rate in rates.items()])}."
    if len(changes) == 1:
        (change,) = changes.values()
        old, new, verdict = rates[change.reference], rates[change.arm], VERDICTS[change.direction]
        if problems.pairs()[0][1].kind == "base":
            return f"pass@{k} went from {old}% to {new}% with {change.arm}: {verdict}."
        return f"pass@{k} is {new}% for {change.arm} and {old}% for {change.reference}: {verdict}."
    ranked = sorted(changes.values(), key=lambda change: -change.mean)
    parts = [
        f"{verdict} for {_listed([_named(change) for change in moved])}"
        for direction, verdict in ((1, "higher"), (-1, "lower"), (0, "not clearly different"))
        if (moved := [change for change in ranked if change.direction == direction])
    ]
    reference, *others = {change.reference for change in ranked}
    if others:
        return f"pass@{k}, against each arm's own base, is {'; '.join(parts)}."
    return f"pass@{k} is {rates[reference]}% for {reference}; {'; '.join(parts)}."


def _selection(found: Findings) -> list[str]:
    if not found.ways:
        return []
    first, tasks = found.ways[0], found.problems.tasks
    right = percent(level(first.arm, first.measure, tasks))
    sentence = f"With selection, {first.name} is right for {right}% of problems."
    trained = [
        found.against_selection[name]
        for arm in found.problems.judged
        if arm.kind == "train" and (name := f"{arm.name}, one sample") in found.against_selection
    ]
    if not trained:
        return [sentence]
    better = [c.arm.removesuffix(", one sample") for c in trained if c.direction > 0]
    who = f"One sample from {_listed(better)}" if better else "No trained model's single sample"
    return [f"{sentence} {who} is shown to beat that."]


def _only_fewer_failures(found: Findings) -> list[str]:
    sentences, tasks = [], found.problems.tasks
    for arm, reference in found.problems.pairs():
        finished = found.if_finished.get(arm.name)
        old, new = (1 - level(side, share_of(FINISHED), tasks) for side in (reference, arm))
        unshown = not finished or finished.direction <= 0
        gain = found.changes[1][arm.name]
        if gain.direction > 0 and old - new >= gain.low and unshown:
            sentences.append(
                f"The gain of {arm.name} on {found.problems.name} may be only fewer crashes and "
                f"cut-off replies: they fell from {percent(old)}% to {percent(new)}%, and programs "
                "that finish are not shown to be right more often."
            )
    return sentences


def _named(change: Contrast) -> str:
    return f"{change.arm} ({percent(change.mean, '+')})"


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))

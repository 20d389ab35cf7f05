"""The targets that a run is held to. Each function yields what was missed."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from job import BASELINE, OURS
from tables import (
    CORES_GROUPS,
    PEERS,
    Run,
    accepted,
    calls,
    fewer_vectors,
    gain_on,
    geometric_mean,
    log_loss_ratio,
    most_entries,
    own_ratio,
    speedup,
    time_of,
)

FASTER_PEER = "the faster peer"
MOST_WAIT = 0.5  # seconds until Ctrl-C is heard
MOST_GROWTH = 1.2  # of the time, over that of the work
MOST_ADDED_MEMORY = 16  # MB that ten times the fits may add, beyond their results
MOST_ENTRIES = 1.5  # on many cores, over those on one
MOST_MEAN_SLOWDOWN = 1.05  # against another build
MOST_SLOWDOWN = 1.15  # of one job


def gain(run: Run, peer: str, least: float, mean: float = 0, call: str = "fit") -> Iterator[str]:
    peers = PEERS if peer == FASTER_PEER else (peer,)
    ratios = {name: speedup(result, call, *peers) for name, result in accepted(run).items()}
    ratios = {name: ratio for name, ratio in ratios.items() if not np.isnan(ratio)}
    for name, ratio in ratios.items():
        if ratio < least:
            yield f"{name}: {call} over {peer} is {ratio:.2f}x, under {least:.2f}x"
    if len(ratios) > 1 and (overall := geometric_mean(list(ratios.values()))) < mean:
        yield f"the geometric mean of {call} over {peer} is {overall:.2f}x, under {mean:.2f}x"


def memory(run: Run) -> Iterator[str]:
    for name, result in accepted(run).items():
        ours = result["sides"][OURS]
        if (ours["memory"] or 0) > ours["allowed memory"]:
            yield f"{name}: adds {ours['memory']:.0f} MB, over {ours['allowed memory']:.0f}"


def growth(run: Run, call: str = "fit") -> Iterator[str]:
    """Ten times the rows cost as much more as the work: rows, or rows x vectors."""
    results = accepted(run)
    for name, many in results.items():
        few = results.get(name.removesuffix("0"))
        if few is None or few["rows"] * 10 != many["rows"]:
            continue
        vectors = [result["sides"][OURS].get("vectors", 1) for result in (few, many)]
        allowed = MOST_GROWTH * 10 * vectors[1] / vectors[0]
        ratio = time_of(many, call) / time_of(few, call)
        if ratio > allowed:
            yield f"{name}: {ratio:.1f} times the time of a tenth of the rows, over {allowed:.1f}"


def more_fits(run: Run) -> Iterator[str]:
    """Ten times the folds, targets or subsets take at most ten times as long, in flat memory."""
    results = accepted(run)
    for name, many in results.items():
        few = results.get(name.removesuffix("0"))
        if few is None:
            continue
        ratio = time_of(many, "whole call") / time_of(few, "whole call")
        if ratio > 10:
            yield f"{name}: {ratio:.1f} times the time of a tenth as many"
        added = (many["sides"][OURS]["memory"] or 0) - (few["sides"][OURS]["memory"] or 0)
        if added > MOST_ADDED_MEMORY:
            yield f"{name}: {added:.0f} MB more than a tenth as many, over {MOST_ADDED_MEMORY}"


def commands(run: Run) -> Iterator[str]:
    """Each job's gain over its peer, and a linear fit's growth with its file."""
    for prefix, peer, least in [
        ("start-", "numpy", 1 / 2),
        ("letter-", "libsvm", 1),
        ("train", "libsvm", 60),
        ("predict", "libsvm", 25),
        ("linear-", "liblinear", 5),
    ]:
        jobs = {name: result for name, result in run["jobs"].items() if name.startswith(prefix)}
        yield from gain(run | {"jobs": jobs}, peer, least, call="whole call")
    yield from growth(run, "whole call")


def many_cores(run: Run, mean: float) -> Iterator[str]:
    results = accepted(run)
    for name, result in results.items():
        if (ratio := gain_on(result, 16) / gain_on(result, 64)) > 1:
            yield f"{name}: 64 simulated cores take {ratio:.2f} times as long as 16"
        if (ratio := most_entries(result)) >= MOST_ENTRIES:
            yield f"{name}: more cores compute {ratio:.2f} times the entries"
    gains = [gain_on(result, 16) for result in results.values()]
    if len(gains) > 1 and (overall := geometric_mean(gains)) < mean:
        yield f"the geometric mean gain on 16 simulated cores is {overall:.2f}x, under {mean}x"


def no_more_memory(run: Run, peer: str) -> Iterator[str]:
    for name, result in accepted(run).items():
        ours = result["sides"][OURS]["memory"]
        theirs = result["sides"].get(peer, {}).get("memory")
        if theirs is not None and ours > theirs:
            yield f"{name}: adds {ours:.0f} MB, and {peer} {theirs:.0f}"


def real_refits(run: Run) -> Iterator[str]:
    names = [f"{data}-{how}" for data in ("cities", "flights") for how in ("added", "relabelled")]
    jobs = {name: result for name, result in run["jobs"].items() if name in names}
    return gain(run | {"jobs": jobs}, "cold", 4)


def two_workers(run: Run) -> Iterator[str]:
    """A linear fit mostly waits for the scheduler, so only Nystroem has a target."""
    jobs = {name: result for name, result in run["jobs"].items() if name == "nystroem"}
    return gain(run | {"jobs": jobs}, "one-worker", 1.6)


def one_row(run: Run) -> Iterator[str]:
    results = accepted(run)
    if "SVC" not in results:
        return
    svc = results["SVC"]
    for name, result in results.items():
        if result["sides"][OURS]["vectors"] != svc["sides"][OURS]["vectors"]:
            yield f"{name}: has not as many vectors as SVC"
        ratio = time_of(result, "one row") / time_of(svc, "one row")
        if ratio > MOST_SLOWDOWN:
            yield f"{name}: one row takes {ratio:.2f} times as long as from SVC"


def ctrl_c(run: Run) -> Iterator[str]:
    for name, result in accepted(run).items():
        for call, wait in result["sides"][OURS]["waits"].items():
            if wait["wait"] > MOST_WAIT:
                yield f"{name}: Ctrl-C waits {wait['wait']:.2f} s in {call}, at {wait['where']}"
    for name in run["uncovered"]:
        yield f"{name} has no job and no exemption"


def probabilities(run: Run) -> Iterator[str]:
    for name, result in accepted(run).items():
        if (ratio := log_loss_ratio(result)) > 1.03:
            yield f"{name}: the log loss is {ratio:.3f} times CalibratedClassifierCV's, over 1.03"
        if (ratio := own_ratio(result, "fit", "plain fit")) > 4:
            yield f"{name}: the fit costs {ratio:.1f} plain fits, over 4"
        if (ratio := own_ratio(result, "one row", "plain row")) >= 2:
            yield f"{name}: one row takes {ratio:.1f} times as long as its label, not under 2"


def compression(run: Run) -> Iterator[str]:
    for name, result in accepted(run).items():
        if not name.startswith("noisy-"):
            continue
        ours = result["sides"][OURS]
        if fewer_vectors(result) < 10:
            yield f"{name}: {fewer_vectors(result):.1f} times fewer vectors, under 10"
        if ours["kept"] < 0.985:
            yield f"{name}: keeps {ours['kept']:.2%} of the labels, under 98.5%"
        if ours["change"] < -0.004:
            yield f"{name}: loses {-ours['change']:.4f} of accuracy, over 0.004"


def never_slower(run: Run) -> Iterator[str]:
    for call in calls(run):
        yield from gain(run, "sklearn", least=1, call=call)


LINEAR = memory, partial(gain, peer="sklearn", least=1, call="one row")
whole_gain = partial(gain, call="whole call")
TWO_THREADS = partial(gain, peer="one-thread", least=1.5, mean=1.8)
TARGETS = {
    "everyday": [
        partial(gain, peer="sklearn", least=4, mean=15),
        partial(gain, peer=FASTER_PEER, least=4, mean=12),
    ],
    "everyday-others": [
        partial(gain, peer="sklearn", least=4, mean=12),
        partial(gain, peer=FASTER_PEER, least=4, mean=9),
    ],
    "frames": [partial(gain, peer="sklearn", least=3, call=call) for call in ("fit", "one row")],
    "threads": [TWO_THREADS],
    "threads-others": [TWO_THREADS],
    **{group: [partial(many_cores, mean=8)] for group in CORES_GROUPS},
    "cores-whole": [partial(many_cores, mean=12)],
    "large": [
        partial(gain, peer="release-1", least=1),
        partial(gain, peer="release-2", least=0, mean=2),
        partial(no_more_memory, peer="release-2"),
    ],
    "text": [partial(gain, peer="release-2", least=2)],
    "large-c": [partial(gain, peer="release-2", least=2)],
    "refit": [real_refits],
    "whole": [
        partial(whole_gain, peer="sklearn", least=10, mean=25),
        partial(whole_gain, peer="loop", least=1),
    ],
    "whole-others": [
        partial(whole_gain, peer="sklearn", least=8, mean=20),
        partial(whole_gain, peer="loop", least=1),
    ],
    "whole-growth": [more_fits],
    "nilearn": [partial(whole_gain, peer="sklearn", least=5)],
    "linear": [partial(gain, peer="sklearn", least=3, mean=20), *LINEAR],
    "linear-others": [
        partial(gain, peer="sklearn", least=3, mean=12),
        partial(gain, peer="liblinear-multicore", least=1),
        partial(gain, peer="rehline", least=1),
        *LINEAR,
    ],
    "linear-growth": [growth],
    "growth": [growth],
    "nystroem": [partial(gain, peer="sklearn", least=4, mean=10), memory],
    "nystroem-growth": [growth, memory],
    "dask": [two_workers],
    "one-row": [one_row],
    "sweep": [never_slower],
    "neighbours": [partial(gain, peer="one-thread", least=1 / 1.5)],
    "commands": [commands],
    "probabilities": [probabilities],
    "compression": [compression],
    "explain": [partial(gain, peer="shap", least=100, call="explain")],
    "ctrl-c": [ctrl_c],
}


def misses(run: Run) -> Iterator[str]:
    for name, result in run["jobs"].items():
        if result["objection"]:
            yield f"{name}: {result['objection']}"
    if run["max rows"] is not None:
        return  # the targets are for the jobs' own sizes
    if run["against"]:
        for call in calls(run):
            yield from gain(run, BASELINE, 1 / MOST_SLOWDOWN, 1 / MOST_MEAN_SLOWDOWN, call)
    for target in TARGETS.get(run["group"], []):
        yield from target(run)

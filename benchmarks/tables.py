"""A group's results as Markdown."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from job import BASELINE, OURS
from verdicts import excess

Run = dict[str, Any]  # a group's JSON
Result = dict[str, Any]  # one job of it
Value = Callable[[Result], Any]

PEERS = "sklearn", "intelex"


class Column(NamedTuple):
    """A column of ratios, whose format ends in x, gets a geometric mean and a worst."""

    heading: str
    value: Value
    form: str = "{:.1f}x"


def figure(key: str, *sides: str) -> Value:
    return lambda result: [result["sides"].get(side, {}).get(key) for side in sides or [OURS]]


def time_of(result: Result, call: str, side: str = OURS) -> float:
    return result["sides"].get(side, {}).get("seconds", {}).get(call, np.nan)


def speedup(result: Result, call: str, *peers: str) -> float:
    """The fastest of these peers' times over ours."""
    return np.fmin.reduce([time_of(result, call, peer) for peer in peers]) / time_of(result, call)


def seconds(call: str) -> Column:
    return Column(f"{call}, s", lambda result: time_of(result, call), "{:.3g}")


def over(call: str, peer: str, form: str = "{:.1f}x") -> Column:
    return Column(f"{call} over {peer}", lambda result: speedup(result, call, peer), form)


def over_faster_peer(call: str) -> Column:
    return Column(f"{call} over faster peer", lambda result: speedup(result, call, *PEERS))


def each(heading: str, key: str, form: str, *sides: str) -> Column:
    if sides:
        heading = f"{heading} ({' / '.join([OURS, *sides])})"
    return Column(heading, figure(key, OURS, *sides), form)


def score(*sides: str) -> Column:
    return each("score", "score", "{:.4f}", *sides)


def memory(*sides: str) -> Column:
    return each("added peak memory, MB", "memory", "{:,.0f}", *sides)


def worst_fit(result: Result) -> float:
    ours, theirs = figure("each fit", OURS, "sklearn")(result)
    return np.min(np.divide(theirs or np.nan, ours))


def decision_over_predict(result: Result) -> float:
    return time_of(result, "decision") / time_of(result, "predict")


def gain_on(result: Result, n_cores: int, side: str = OURS) -> float:
    return time_of(result, "on 1", side) / time_of(result, f"on {n_cores}", side)


def most_entries(result: Result) -> float:
    """The most that any number of cores computes, over what one does."""
    entries = result["sides"][OURS]["entries"]
    return max(entries.values()) / entries["on 1"] if entries.get("on 1") else np.nan


def own_ratio(result: Result, call: str, other: str) -> float:
    return time_of(result, call) / time_of(result, other)


def log_loss_ratio(result: Result) -> float:
    ours, theirs = figure("log loss", OURS, "loop")(result)
    return ours / (theirs or np.nan)


def fewer_vectors(result: Result) -> float:
    ours = result["sides"][OURS]
    return ours["whole vectors"] / ours["vectors"]


def calls(run: Run) -> list[str]:
    times = (result["sides"][OURS]["seconds"] for result in run["jobs"].values())
    return list(dict.fromkeys(call for timed in times for call in timed))


FIT = seconds("fit")
VECTORS = each("vectors", "vectors", "{:,}")
KERNEL_SPEED = [
    *(FIT, over("fit", "sklearn"), over_faster_peer("fit")),
    *(seconds("predict"), over("predict", "sklearn"), over_faster_peer("predict")),
    over("one row", "sklearn"),
]
KERNEL_QUALITY = [score(*PEERS), each("KKT gap", "gap", "{:.2e}", *PEERS), memory(*PEERS)]
LINEAR = [
    *(FIT, over("fit", "sklearn"), over("fit", "snapml")),
    *(over("predict", "sklearn"), over("one row", "sklearn")),
    Column("objective over sklearn's, less 1", lambda result: excess(result["sides"]), "{:.0e}"),
    memory(),
]
WHOLE = [
    *(seconds("whole call"), over("whole call", "sklearn"), over("whole call", "loop")),
    Column(
        "difference from sklearn",
        lambda result: figure("difference", "sklearn")(result)[0],
        "{:.0e}",
    ),
]
CORES = [
    Column("one core, s", lambda result: time_of(result, "on 1"), "{:.3g}"),
    Column("2 real cores", partial(gain_on, n_cores=2, side="real"), "{:.2f}x"),
    *(Column(f"{n} simulated", partial(gain_on, n_cores=n), "{:.2f}x") for n in (2, 16, 64)),
    Column("most entries over one core's", most_entries, "{:.2f}"),
]
CORES_GROUPS = "cores", "cores-linear", "cores-large", "cores-nystroem", "cores-ridge"
TABLES = {
    **dict.fromkeys([*CORES_GROUPS, "cores-whole"], (CORES,)),
    "threads-others": [[FIT, over("fit", "one-thread", "{:.2f}x")]],
    "text": [[FIT, over("fit", "release-2", "{:.2f}x"), over("predict", "release-2", "{:.2f}x")]],
    "large-c": [[FIT, over("fit", "release-2", "{:.2f}x")]],
    **dict.fromkeys(["suite", "everyday", "extremes", "seeded"], (KERNEL_SPEED, KERNEL_QUALITY)),
    **dict.fromkeys(["everyday-others", "frames"], (KERNEL_SPEED, KERNEL_QUALITY)),
    "corners": [
        [
            *(over(call, "sklearn") for call in ("fit", "predict", "first predict", "whole call")),
            memory("sklearn"),
        ]
    ],
    "grid": [[FIT, over("fit", "sklearn"), Column("in the worst of the 110 fits", worst_fit)]],
    "threads": [
        [
            *(FIT, over("fit", "one-thread", "{:.2f}x"), over("fit", "no-cache", "{:.2f}x")),
            Column("decision's time / predict's", decision_over_predict, "{:.1f}"),
        ]
    ],
    "linear": [LINEAR],
    "linear-others": [[*LINEAR, over("fit", "liblinear-multicore"), over("fit", "rehline")]],
    "linear-growth": [[FIT, over("fit", "sklearn")]],
    "growth": [[VECTORS, FIT, over("fit", "sklearn"), over("fit", "intelex")]],
    "large": [
        [
            *(FIT, over("fit", "release-1"), over("fit", "release-2", "{:.2f}x")),
            *(seconds("predict"), over("predict", "release-1"), memory("release-1", "release-2")),
        ]
    ],
    "refit": [[FIT, over("fit", "cold")]],
    "nystroem": [[FIT, over("fit", "sklearn"), score("sklearn"), memory("sklearn")]],
    "components": [[FIT, score()]],
    "nystroem-growth": [[FIT, score(), memory()]],
    "dask": [[FIT, over("fit", "one-worker", "{:.2f}x")]],
    "one-row": [
        [VECTORS, Column("one row, µs", lambda result: 1e6 * time_of(result, "one row"), "{:.1f}")]
    ],
    "search": [
        [FIT, over("fit", "grid-search"), over("fit", "sklearn"), score("grid-search", "sklearn")]
    ],
    **dict.fromkeys(["whole", "whole-others", "nilearn"], (WHOLE,)),
    "whole-growth": [[seconds("whole call"), each("MB beyond the result", "memory", "{:,.0f}")]],
    "kernels": [[VECTORS, FIT, over("fit", "sklearn")]],
    "ridge": [[FIT, over("fit", "sklearn"), score("sklearn"), memory("sklearn")]],
    "gram": [
        [
            *(seconds("gram"), over("gram", "sklearn"), each("error", "gap", "{:.0e}", "sklearn")),
            each("error on X + 1e8", "far", "{:.0e}", "sklearn"),
        ]
    ],
    "probabilities": [
        [
            *(FIT, over("fit", "loop")),
            Column("in plain fits", partial(own_ratio, call="fit", other="plain fit"), "{:.1f}"),
            Column(
                "one row, in predicts",
                partial(own_ratio, call="one row", other="plain row"),
                "{:.1f}",
            ),
            Column("log loss over the loop's", log_loss_ratio, "{:.3f}"),
        ]
    ],
    "quantiles": [
        [
            *(FIT, over("fit", "sklearn"), over("fit", "loop"), each("KKT gap", "gap", "{:.2e}")),
            each("D²", "D2", "{:.3f}"),
            each("worst miss of a share", "miss", "{:.3f}"),
        ]
    ],
    "compression": [
        [
            *(each("vectors before", "whole vectors", "{:,}"), each("after", "vectors", "{:,}")),
            Column("fewer", fewer_vectors),
            Column("predict sooner", partial(own_ratio, call="whole predict", other="predict")),
            each("labels kept, or R²", "kept", "{:.4f}"),
            each("change of score", "change", "{:+.4f}"),
            seconds("compress"),
        ]
    ],
    "explain": [
        [
            VECTORS,
            Column("a row, ms", lambda result: 1e3 * time_of(result, "explain"), "{:.3g}"),
            over("explain", "shap", "{:.0f}x"),
            over("explain", "one-thread", "{:.2f}x"),
            each("error", "gap", "{:.0e}"),
        ]
    ],
    "commands": [
        [
            seconds("whole call"),
            over("whole call", "libsvm", "{:.2f}x"),
            over("whole call", "liblinear"),
            over("whole call", "numpy", "{:.2f}x"),
            each("result", "result", "{}", "libsvm", "liblinear"),
        ]
    ],
    "neighbours": [[FIT, over("fit", "one-thread", "{:.2f}x")]],
}


def is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and np.isnan(value))


def cell(values: Any, form: str) -> str:
    values = values if isinstance(values, list) else [values]
    return " / ".join("-" if is_missing(value) else form.format(value) for value in values)


def markdown(headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def accepted(run: Run) -> dict[str, Result]:
    return {name: result for name, result in run["jobs"].items() if result["objection"] is None}


def geometric_mean(values: list[float]) -> float:
    return float(np.exp(np.mean(np.log(values))))


def table(results: dict[str, Result], columns: list[Column]) -> str:
    """A column with no figure in it, as of a peer that did not run, is left out."""
    sides = {side for result in results.values() for side in result["sides"]}
    headings = ["job"]
    rows = [[name] for name in results]
    summaries = [["geometric mean"], ["worst"]]
    for column in columns:
        values = [column.value(result) for result in results.values()]
        present = [value for value in values if not is_missing(value)]
        lacks_peer = column.heading.endswith("faster peer") and "intelex" not in sides
        if not present or lacks_peer:
            continue
        headings.append(column.heading)
        for row, value in zip(rows, values, strict=True):
            row.append(cell(value, column.form))
        has_summary = column.form.endswith("x") and len(present) > 1
        for row, summary in zip(summaries, (geometric_mean, min), strict=True):
            row.append(column.form.format(summary(present)) if has_summary else "")
    return markdown(headings, rows + [row for row in summaries if any(row[1:])])


def is_undecided(result: Result) -> bool:
    """Both libraries' fits were stopped."""
    return all("fit" in (stopped or []) for stopped in figure("stopped", OURS, "sklearn")(result))


def lost_timings(run: Run) -> str:
    """A linear fit that scikit-learn wins has both objectives, since it may have stopped short."""
    results = accepted(run)
    undecided = [name for name, result in results.items() if is_undecided(result)]
    ratios = [
        (speedup(result, call, "sklearn"), call, name)
        for name, result in results.items()
        for call in result["sides"].get("sklearn", {}).get("seconds", {})
        if name not in undecided
    ]
    rows = []
    for ratio, call, name in sorted(each for each in ratios if each[0] < 1):
        is_bound = call in results[name]["sides"][OURS]["stopped"]
        objectives = figure("objectives", OURS, "sklearn")(results[name])
        totals = [sum(each) if each and call == "fit" else None for each in objectives]
        rows.append([name, call, f"{'≤' if is_bound else ''}{ratio:.2f}x", cell(totals, "{:.6g}")])
    parts = [f"scikit-learn won {len(rows)} of these {len(ratios)} timings."]
    if rows:
        headings = ["job", "call", "over sklearn", "objective (svmfast / sklearn)"]
        parts.append(markdown(headings, rows))
    if undecided:
        parts.append(f"Neither library ended these fits in time: {', '.join(undecided)}.")
    return "\n\n".join(parts)


def longest_waits(run: Run) -> str:
    rows = []
    for name, result in accepted(run).items():
        waits = result["sides"][OURS]["waits"]
        call, wait = max(waits.items(), key=lambda item: item[1]["wait"])
        wall = max(one["wall"] for one in waits.values())
        times = [f"{value:.2f}" for value in (wait["wait"], wait["length"], wall)]
        rows.append([name, f"`{call}`", *times])
    headings = ["job", "slowest to hear", "wait, CPU s", "that call, CPU s", "longest wall wait, s"]
    return markdown(headings, rows)


def circumstances(run: Run) -> str:
    machine = run["machine"]
    versions = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
    rival = f" against {run['against']}" if run["against"] else ""
    return (
        f"Commit {run['commit']}{rival}, on {run['date']}. {machine['cores']} cores "
        f"({machine['cpu']}), and {run['threads']} threads by default.\n{versions}."
    )


def report(run: Run) -> str:
    return f"{circumstances(run)}\n\n{findings(run)}"


def findings(run: Run) -> str:
    """The group's name, its tables, and the jobs whose times do not count."""
    results = accepted(run)
    turns = "one turn" if run["turns"] == 1 else f"the best of up to {run['turns']} turns"
    parts = [f"Group `{run['group']}`, {turns}:"]
    if run["group"] == "ctrl-c":
        parts.append(longest_waits(run))
    elif run["against"]:
        columns = [(seconds(call), over(call, BASELINE, "{:.2f}x")) for call in calls(run)]
        parts.append(table(results, [column for pair in columns for column in pair]))
    elif run["group"] == "sweep":
        parts.append(lost_timings(run))
    else:
        parts += [table(results, columns) for columns in TABLES[run["group"]]]
    unchecked = [name for name, result in results.items() if not result["checked"]]
    if unchecked and run["group"] != "ctrl-c":
        names = ", ".join(unchecked) if len(unchecked) < 5 else f"{len(unchecked)} jobs"
        parts.append(f"No independent judge or peer checks the result of {names}.")
    for name, result in run["jobs"].items():
        if result["objection"]:
            parts.append(f"{name} does not count: {result['objection']}.")
    return "\n\n".join(parts)

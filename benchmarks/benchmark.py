"""Measure svmfast beside its peers or another build, on Linux or macOS.

Prints each group's tables and writes its results as JSON. Exits with 1 if a model is rejected or
a target is missed. docs/performance.md has the method.
"""

import argparse
import json
import sys
from pathlib import Path

import interrupts
import page
import race
from commits import ROOT
from job import BASELINE, OURS, SIDES
from jobs import GROUPS
from tables import Run, report
from targets import misses

QUICK = ["suite", "everyday", "linear"]


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"groups: {', '.join(GROUPS)}")
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        metavar="NAME",
        help="GROUP, JOB or GROUP/JOB; or page, for all the groups of docs/performance.md. The "
        "default is suite with --data, and seeded without.",
    )
    add("--data", type=Path, metavar="FOLDER", help="the folder of the public data sets")
    add("--against", metavar="BUILD", help="race a commit, or a folder with a built svmfast")
    add("--quick", action="store_true", help=f"with --against: two turns of {', '.join(QUICK)}")
    peers = [side for side in SIDES if side not in (OURS, BASELINE)]
    add("--peers", nargs="*", choices=peers, metavar="PEER", help=f"only these of {peers}")
    add("--turns", type=int, help="for each side; 3 by default")
    add("--max-rows", type=int, help="cut the data, to try a job out")
    add(
        "--json",
        type=Path,
        default=ROOT / "build" / "benchmarks",
        metavar="FOLDER",
        help="where GROUP.json goes; build/benchmarks by default",
    )
    add("--resume", action="store_true", help="skip the jobs that this commit has in GROUP.json")
    add("--page", type=Path, metavar="FOLDER", help="only write its JSON into docs/performance.md")
    add("--list", action="store_true", help="only list the jobs")
    return parser


def select(names: list[str]) -> dict[str, list[str]]:
    """The jobs of each group. A bare job's name stands for the first that has it."""
    chosen: dict[str, list[str]] = {}
    for name in names:
        if name in GROUPS or name == "page":
            for group in page.groups_of(page.PAGE) if name == "page" else [name]:
                chosen[group] = list(GROUPS[group])
            continue
        matches = [(g, job) for g in GROUPS for job in GROUPS[g] if name in (job, f"{g}/{job}")]
        if not matches:
            sys.exit(f"There is no group or job {name!r}. --list shows them.")
        group, job = matches[0]
        chosen.setdefault(group, []).append(job)
    return chosen


def save(run: Run, path: Path) -> None:
    """A run that is cut short leaves a whole file."""
    draft = path.with_suffix(".part")
    draft.write_text(json.dumps(run, indent=1, default=float) + "\n", "utf-8")
    draft.replace(path)


def main() -> None:
    parser = make_parser()
    options = parser.parse_args()
    if options.list:
        for group, names in select(options.names or list(GROUPS)).items():
            print(*(f"{group}/{name}" for name in names), sep="\n")
        return
    if options.page:
        page.update(page.PAGE, options.page)
        return
    if options.quick and not options.against:
        parser.error("--quick needs --against")
    usual = QUICK if options.quick else ["suite" if options.data else "seeded"]
    n_turns = options.turns or (2 if options.quick else 3)
    settings = race.Settings(
        options.data, options.against, options.peers, n_turns, options.max_rows
    )
    options.json.mkdir(parents=True, exist_ok=True)
    missed = []
    for group, names in select(options.names or usual).items():
        path = options.json / f"{group}.json"
        earlier = json.loads(path.read_text("utf-8")) if options.resume and path.exists() else {}
        for run in race.run_group(group, names, settings, earlier):
            save(run, path)
        if group == "ctrl-c":
            run["uncovered"] = race.in_fresh_process(interrupts.uncovered)
            save(run, path)
        print(f"\n{report(run)}\n", flush=True)
        missed += [f"{group}: {miss}" for miss in misses(run)]
    if missed:
        sys.exit("\n".join(["Missed:", *missed]))


if __name__ == "__main__":
    main()

"""Writing one run's results into docs/performance.md, between the markers of each group."""

import json
import re
from pathlib import Path

from commits import ROOT
from tables import Run, circumstances, findings

PAGE = ROOT / "docs" / "performance.md"
SECTION = re.compile(r"(?s)(<!-- results: (?P<group>\S+) -->\n).*?(<!-- end -->)")
MACHINE = "machine"  # the marker of what all groups have in common


def groups_of(page: Path) -> list[str]:
    names = [match["group"] for match in SECTION.finditer(page.read_text("utf-8"))]
    return [name for name in names if name != MACHINE]


def read_runs(groups: list[str], results: Path) -> dict[str, Run]:
    """Raises ValueError unless all are whole, and from one commit on one machine."""
    runs = {group: json.loads((results / f"{group}.json").read_text("utf-8")) for group in groups}
    for group, run in runs.items():
        if run["against"] or run["max rows"] is not None or not run["whole"]:
            raise ValueError(f"{group} races another build, or leaves out rows, jobs or peers.")
        if run["commit"].endswith("-dirty"):
            raise ValueError(f"{group} measured changes that were not committed.")
        for key in "commit", "machine", "threads", "versions":
            if run[key] != runs[groups[0]][key]:
                raise ValueError(f"{group} and {groups[0]} differ in their {key}.")
    return runs


def update(page: Path, results: Path) -> None:
    from pictures import PICTURES  # needs matplotlib

    runs = read_runs(groups_of(page), results)

    def section(match: re.Match[str]) -> str:
        if match["group"] == MACHINE:
            text = circumstances(next(iter(runs.values())))
        else:
            text = findings(runs[match["group"]])
        return f"{match[1]}\n{text}\n\n{match[3]}"

    for group in runs.keys() & PICTURES.keys():
        name, draw = PICTURES[group]
        draw(runs[group]).savefig(page.parent / "img" / name, dpi=100)
    page.write_text(SECTION.sub(section, page.read_text("utf-8")), "utf-8")

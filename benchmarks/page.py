"""Writing results into docs/performance.md, between a group's markers."""

import json
import re
from pathlib import Path

from pictures import PICTURES
from tables import Run, report

SECTION = re.compile(r"(?s)(<!-- results: (?P<group>\S+) -->\n).*?(<!-- end -->)")


def why_not(run: Run) -> str | None:
    if run["against"]:
        return "it races another build"
    if run["max rows"] is not None or not run["whole"]:
        return "it leaves out rows, jobs or peers"
    return None


def update(page: Path, results: Path) -> None:
    """A section stays as it is unless the folder `results` has a full run of its group."""

    def section(match: re.Match[str]) -> str:
        group = match["group"]
        path = results / f"{group}.json"
        if not path.exists():
            return match[0]
        run = json.loads(path.read_text("utf-8"))
        if reason := why_not(run):
            print(f"{path} is not used: {reason}.")
            return match[0]
        if group in PICTURES:
            name, draw = PICTURES[group]
            draw(run).savefig(page.parent / "img" / name, dpi=100)
        print(f"Wrote the section of {group}.")
        return f"{match[1]}\n{report(run)}\n\n{match[3]}"

    page.write_text(SECTION.sub(section, page.read_text("utf-8")), "utf-8")

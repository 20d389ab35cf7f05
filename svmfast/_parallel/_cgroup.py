"""The CPU quota of this process's control group, on Linux.

The group that is mounted at /sys/fs/cgroup is a container's own, even where /proc does not say so.
But on a host it is the root, and systemd's `CPUQuota` is set further down.
"""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PROC = Path("/proc/self")
_MOUNTED = Path("/sys/fs/cgroup")
# By the type of the file system. Together, a group's files hold its quota and then its period.
_QUOTA_FILES = {"cgroup2": ["cpu.max"], "cgroup": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}


def cpu_quota() -> int | None:
    """The CPUs that the process's group and its ancestors allow, rounded up. None if no limit."""
    limits = []
    for folder, filesystem in _groups():
        words = [word for name in _QUOTA_FILES[filesystem] for word in _read(folder / name).split()]
        if len(words) == 2 and words[0].isdigit():  # no limit is "max" or -1
            limits.append(math.ceil(int(words[0]) / int(words[1])))
    return min(limits, default=None)


def _groups() -> Iterator[tuple[Path, str]]:
    """The folders of the group and of its visible ancestors, with their type of file system.

    The formats are those of cgroups(7) and proc_pid_mountinfo(5).
    """
    yield _MOUNTED, "cgroup2"
    yield _MOUNTED / "cpu", "cgroup"
    own = {}
    for line in _read(_PROC / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            own["cgroup2"] = PurePosixPath(path)
        elif "cpu" in controllers.split(","):
            own["cgroup"] = PurePosixPath(path)
    for line in _read(_PROC / "mountinfo").splitlines():
        mount, _, source = line.partition(" - ")
        filesystem = source.partition(" ")[0]
        if filesystem not in own:
            continue
        _id, _parent, _device, root, mount_point, *_options = mount.split(" ")
        if own[filesystem].is_relative_to(root):
            group = own[filesystem].relative_to(root)
            for each in group, *group.parents:
                yield Path(mount_point, each), filesystem


def _read(path: Path) -> str:
    """A group without the CPU controller lacks its files, and a sandbox may hide any."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""

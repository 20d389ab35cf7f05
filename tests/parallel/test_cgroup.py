"""The CPU quota, from copies of the files that Linux shows."""

import os
import sys

import pytest

from svmfast._parallel import _cgroup, _cores

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")


@pytest.fixture
def quota_of(tmp_path, monkeypatch):
    def quota_of(groups, filesystem, files, root="/"):
        (tmp_path / "cgroup").write_text(groups)
        (tmp_path / "mountinfo").write_text(
            "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
            f"30 22 0:26 {root} {tmp_path}/fs rw shared:4 - {filesystem} none rw\n"
        )
        for name, text in files.items():
            path = tmp_path / "fs" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")
        return _cgroup.cpu_quota()

    monkeypatch.setattr(_cgroup, "_PROC", tmp_path)
    monkeypatch.setattr(_cgroup, "_MOUNTED", tmp_path / "fs" / "mounted")
    return quota_of


@pytest.mark.parametrize(
    ("outer", "inner", "expected"),
    [("max", "max", None), ("max", 150_000, 2), (300_000, "max", 3), (20_000, 400_000, 1)],
)
def test_the_tightest_of_nested_groups_counts(outer, inner, expected, quota_of):
    files = {"a/cpu.max": f"{outer} 100000", "a/b:c/cpu.max": f"{inner} 100000"}
    files["sibling/cpu.max"] = "1000 100000"
    assert quota_of("0::/a/b:c\n", "cgroup2", files) == expected


@pytest.mark.parametrize(("root", "folder"), [("/", "a/b"), ("/a", "b"), ("/a/b", ".")])
@pytest.mark.parametrize(("quota", "expected"), [(-1, None), (125_000, 3)])
def test_version_1_wherever_it_is_mounted(root, folder, quota, expected, quota_of):
    groups = "3:cpuset:/x\n2:cpu,cpuacct:/a/b\n1:name=systemd:/y\n0::/z\n"
    files = {f"{folder}/cpu.cfs_quota_us": str(quota), f"{folder}/cpu.cfs_period_us": "50000"}
    assert quota_of(groups, "cgroup", files, root) == expected


def test_what_cannot_be_seen_is_no_limit(quota_of):
    assert _cgroup.cpu_quota() is None
    assert quota_of("0::/a\n", "cgroup2", {"cpu.max": "1 1"}, root="/b") is None


@pytest.mark.parametrize(
    "files",
    [
        {"mounted/cpu.max": "2 1"},
        {"mounted/cpu/cpu.cfs_quota_us": "2", "mounted/cpu/cpu.cfs_period_us": "1"},
    ],
)
def test_a_containers_group_counts_though_proc_does_not_name_it(files, quota_of):
    assert quota_of("", "cgroup2", files) == 2


@pytest.mark.parametrize(("quota", "joblibs_limit"), [(3, "5"), (None, "3")])
def test_the_quota_and_joblibs_variable_limit_the_cores(quota, joblibs_limit, monkeypatch):
    monkeypatch.setattr(_cores._team, "set_cores", lambda *_: None)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    monkeypatch.setattr(_cores, "_count_physical", lambda _: 4)
    monkeypatch.setattr(_cores, "cpu_quota", lambda: quota)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", joblibs_limit)
    found = _cores._count_cores.__wrapped__(None)
    assert found.physical == found.logical == 3

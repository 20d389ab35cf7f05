"""The benchmark harness on tiny jobs. Nothing here asserts how long a call takes."""

import copy
import json
import subprocess
import sys
from pathlib import Path

import interrupts
import jobs
import page
import pytest
import recipes
import tables
import targets
import verdicts
import whole_jobs
from job import Trial

import svmfast

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the harness forks")


def benchmark(folder, *arguments):
    script = ROOT / "benchmarks" / "benchmark.py"
    command = [sys.executable, script, "--max-rows=150", "--json", folder, *arguments]
    subprocess.run(command, check=True, cwd=folder)
    return json.loads((folder / "everyday.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def tiny_run(tmp_path_factory):
    return benchmark(tmp_path_factory.mktemp("results"), "digits", "--turns=2", "--peers=sklearn")


@pytest.fixture
def run(tiny_run):
    """With times that are known."""
    run = copy.deepcopy(tiny_run)
    sides = run["jobs"]["digits"]["sides"]
    sides["svmfast"]["seconds"] = {"fit": 1.0, "predict": 1.0, "one row": 1.0}
    sides["sklearn"]["seconds"] = {"fit": 2.0, "predict": 3.0, "one row": 4.0}
    return run


def test_json_has_the_circumstances_and_a_judged_model(tiny_run):
    assert {"machine", "versions", "commit", "threads", "date"} <= tiny_run.keys()
    result = tiny_run["jobs"]["digits"]
    assert result["rows"] == 150
    assert result["objection"] is None
    assert list(result["sides"]) == ["svmfast", "sklearn"]
    assert list(result["sides"]["svmfast"]["seconds"]) == ["fit", "predict", "one row"]
    assert 0 < result["sides"]["svmfast"]["gap"] <= 1e-3


def test_the_baseline_comes_from_its_folder(tmp_path):
    package = tmp_path / "other" / "svmfast"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("from sklearn.dummy import DummyClassifier as SVC")
    run = benchmark(tmp_path, "digits", "--turns=1", "--against", package.parent)
    sides = run["jobs"]["digits"]["sides"]
    assert sides["baseline"]["score"] < 0.2 < 0.8 < sides["svmfast"]["score"]


def test_table_has_ratios_their_geometric_mean_and_the_worst(run):
    run["jobs"]["other"] = copy.deepcopy(run["jobs"]["digits"])
    run["jobs"]["other"]["sides"]["sklearn"]["seconds"]["fit"] = 8.0
    report = tables.report(run)
    assert "| digits | 1 | 2.0x | 1 | 3.0x | 4.0x |" in report
    assert "| geometric mean |  | 4.0x |  | 3.0x | 4.0x |" in report
    assert "| worst |  | 2.0x |  | 3.0x | 4.0x |" in report


def test_a_slower_build_misses_its_target(run):
    sides = run["jobs"]["digits"]["sides"]
    sides["baseline"] = {"seconds": {"fit": 0.8, "predict": 0.9, "one row": 2.0}}
    missed = targets.misses(run | {"against": "HEAD", "max rows": None})
    against_baseline = [miss for miss in missed if "baseline" in miss]
    assert against_baseline == ["digits: fit over baseline is 0.80x, under 0.87x"]


@pytest.mark.parametrize(
    ("name", "attribute"),
    [
        ("SVR", "dual_coef_"),
        ("LinearSVR", "coef_"),
        ("NystroemSVR", "dual_coef_"),
        ("KernelRidge", "dual_coef_"),
    ],
)
def test_a_spoilt_model_is_rejected(name, attribute):
    X, y, _, _ = recipes.large_friedman(None, 100)
    params = {} if name == "LinearSVR" else {"kernel": "rbf"}
    model = getattr(svmfast, name)(**params).fit(X, y)
    right = verdicts.judge(model, X, y)
    assert verdicts.objection({"svmfast": right, "baseline": right}) is None
    setattr(model, attribute, 0.9 * getattr(model, attribute))
    assert verdicts.objection({"svmfast": verdicts.judge(model, X, y), "baseline": right})


def test_the_sides_of_a_whole_job_must_agree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = jobs.GROUPS["whole"]["searchlight"]
    data = job.recipe(None, 40)

    def results(side, C):
        library = whole_jobs.Library(svmfast if side == "svmfast" else None, None)
        model = svmfast.SVC(kernel="linear", C=C)
        scores = whole_jobs.subsets(library, model, data, whole_jobs.windows(3))
        return whole_jobs.compared(Trial(side, job, data, True), scores)

    ours = results("svmfast", C=1)
    assert verdicts.objection({"svmfast": ours, "loop": results("loop", C=1)}) is None
    assert "differ" in verdicts.objection({"svmfast": ours, "loop": results("loop", C=1e-3)})


def test_more_fits_may_take_their_share_of_time_and_no_memory():
    def result(seconds, memory):
        ours = {"seconds": {"whole call": seconds}, "memory": memory}
        return {"objection": None, "sides": {"svmfast": ours}}

    def n_missed(seconds, memory):
        results = {"folds-20": result(1, 50), "folds-200": result(seconds, memory)}
        return len(list(targets.more_fits({"jobs": results})))

    assert [n_missed(9, 55), n_missed(11, 55), n_missed(9, 90)] == [0, 1, 1]


def test_a_rejected_time_is_in_no_table_and_fails_the_run(run):
    run["jobs"]["digits"]["objection"] = "the gap is 1"
    assert "| digits |" not in tables.report(run)
    assert list(targets.misses(run)) == ["digits: the gap is 1"]


def marked(**sections):
    return "".join(f"<!-- results: {k} -->\n{text}<!-- end -->\n" for k, text in sections.items())


@pytest.mark.parametrize(
    "fault", [None, {"whole": False}, {"max rows": 5}, {"commit": "b"}, {"machine": {}}]
)
def test_only_one_full_run_is_written_into_the_page(run, tmp_path, fault):
    path = tmp_path / "page.md"
    before = marked(machine="", everyday="old\n", frames="")
    path.write_text(before)
    run |= {"max rows": None, "whole": True, "commit": "a"}
    other = run | {"group": "frames"} | (fault or {})
    (tmp_path / "everyday.json").write_text(json.dumps(run))
    (tmp_path / "frames.json").write_text(json.dumps(other))
    if fault:
        with pytest.raises(ValueError, match="frames"):
            page.update(path, tmp_path)
        assert path.read_text("utf-8") == before
        return
    page.update(path, tmp_path)
    texts = tables.circumstances(run), tables.findings(run), tables.findings(other)
    machine, everyday, frames = (f"\n{text}\n\n" for text in texts)
    assert path.read_text("utf-8") == marked(machine=machine, everyday=everyday, frames=frames)


def test_the_page_shows_the_stored_run():
    runs = page.read_runs(page.groups_of(page.PAGE), ROOT / "benchmarks" / "results")
    text = page.PAGE.read_text("utf-8")
    for group, run in runs.items():
        assert list(run["jobs"]) == list(jobs.GROUPS[group]) or group == "sweep"
        assert tables.findings(run) in text


def test_ctrl_c_is_measured_for_every_public_call(monkeypatch):
    assert interrupts.uncovered() == []
    monkeypatch.setattr(svmfast, "__all__", [*svmfast.__all__, "novelty"])
    monkeypatch.setitem(vars(svmfast), "novelty", print)
    monkeypatch.setattr(svmfast.SVR, "transform", lambda self: None, raising=False)
    assert {"novelty", "SVR.transform"} <= set(interrupts.uncovered())


def test_a_resumed_run_keeps_its_jobs_unless_the_settings_differ(tiny_run, tmp_path):
    (tmp_path / "everyday.json").write_text(json.dumps(tiny_run))
    arguments = "digits", "--resume", "--peers=sklearn"
    assert benchmark(tmp_path, *arguments, "--turns=2")["jobs"] == tiny_run["jobs"]
    assert benchmark(tmp_path, *arguments, "--turns=1")["jobs"] != tiny_run["jobs"]


def test_a_lost_timing_of_the_sweep_has_both_objectives_and_misses_the_target(run):
    run |= {"group": "sweep", "max rows": None}
    sides = run["jobs"]["digits"]["sides"]
    sides["svmfast"] |= {"stopped": [], "objectives": [1.0, 2.0]}
    sides["sklearn"] |= {"stopped": [], "objectives": [1.5, 2.0]}
    sides["sklearn"]["seconds"]["fit"] = 0.5
    assert "| digits | fit | 0.50x | 3 / 3.5 |" in tables.report(run)
    assert list(targets.misses(run)) == ["digits: fit over sklearn is 0.50x, under 1.00x"]

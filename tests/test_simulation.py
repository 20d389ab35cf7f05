"""The benchmarks' simulation of many cores. Nothing here asserts how long a call takes."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tables
import targets
from simulation import replay_team

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"

needs_compiler = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="the recorder is compiled"
)


def test_a_team_deals_its_pieces_to_whoever_is_free():
    assert replay_team(setup=1, pieces=[4, 1, 1, 1], size=2, new_thread=0) == 5
    assert replay_team(setup=1, pieces=[1, 1, 1, 4], size=2, new_thread=0) == 6
    assert replay_team(setup=0, pieces=[1, 1], size=2, new_thread=9) == 2


@needs_compiler
def test_a_recorded_fit_is_the_real_one(tmp_path):
    program = """
import sys
import numpy as np
import recipes
from simulation import Simulation
simulation = Simulation() if sys.argv[1] == "simulated" else None
from svmfast import SVC
for n_classes in 2, 6:
    X, y, _, _ = recipes.many_classes(None, 1500, n_classes, 20, noise=3)
    model = SVC(n_threads=16)
    if simulation:
        times = simulation.time(lambda: model.fit(X, y))
        assert (times.in_loops if n_classes == 2 else times.in_teams) > 0
    else:
        model.fit(X, y)
    print(model.dual_coef_.tobytes().hex())
"""
    real, simulated = (
        subprocess.check_output([sys.executable, "-c", program, how], cwd=BENCHMARKS)
        for how in ("real", "simulated")
    )
    assert real == simulated


@needs_compiler
def test_the_table_says_what_is_simulated(tmp_path):
    arguments = "cores-large/clusters-200k", "--max-rows=150", "--turns=1", "--json", tmp_path
    subprocess.run([sys.executable, BENCHMARKS / "benchmark.py", *arguments], check=True)
    run = json.loads((tmp_path / "cores-large.json").read_text("utf-8"))
    assert "| 2 real cores | 2 simulated | 16 simulated | 64 simulated |" in tables.report(run)


def test_more_cores_may_cost_neither_time_nor_entries():
    def n_missed(on_16, on_64, entries):
        ours = {
            "seconds": {"on 1": 1, "on 16": on_16, "on 64": on_64},
            "entries": {"on 1": 10, "on 64": entries},
        }
        result = {"objection": None, "sides": {"svmfast": ours}}
        return len(list(targets.many_cores({"jobs": {"a": result, "b": result}}, mean=8)))

    assert n_missed(0.1, 0.1, 14) == 0
    assert n_missed(0.2, 0.1, 14) == 1
    assert n_missed(0.1, 0.11, 14) == 2
    assert n_missed(0.1, 0.1, 15) == 2

"""scripts/plot-kernels."""

import json
import runpy
import sys

import pytest
from cross_harness import run
from harness import ROOT

pytest.importorskip("matplotlib")
PLOT = ROOT / "scripts/plot-kernels"


def write_report(path, *entries):
    context = {"cpu": "Board $_^$", "architecture": "aarch64", "threads": "1", "emulated": "true"}
    path.write_text(json.dumps({"context": context, "benchmarks": entries}))
    return path


def fold(storage, size, rate, **more):
    return {"name": f"Fold/neon/{storage}/row:9/bytes:{size}", "bytes_per_second": rate} | more


def test_curves_show_the_chosen_storage_in_order_of_size(tmp_path):
    spread = fold("f32_f32", 8192, 1e6, aggregate_name="stddev")
    entries = [fold("f32_f32", 1 << 20, 2e9), fold("f32_f32", 8192, 5e9), spread, fold("f16_f16", 8192, 9e9)]
    script = runpy.run_path(str(PLOT))
    measured = script["read_run"](write_report(tmp_path / "b.json", *entries), "f32_f32")
    (line,) = script["draw"]([measured], "f32_f32").axes[0].get_lines()
    assert line.get_xydata().tolist() == [[8192, 5], [1 << 20, 2]]
    assert "EMULATED" in measured.machine


def test_a_file_without_folds_is_named(tmp_path):
    good, bad = (
        write_report(tmp_path / "a.json", fold("f32_f32", 8192, 1e9)),
        write_report(tmp_path / "b.json"),
    )
    run([sys.executable, PLOT, good, good, "-o", tmp_path / "p.png"])
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert (
        "b.json: it has no Fold" in run([sys.executable, PLOT, good, bad, "-o", tmp_path / "p.png"], 2).stderr
    )

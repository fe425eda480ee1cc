"""The job validate: its judgement with a stand-in runner, and the real runner where an ncnn SDK was found."""

import sys

import pytest
from cross_harness import STAND_INS, device, needs_cross_builds, read_json, run, small_model
from harness import NNFOLD, ROOT, make_model, nnfold

sys.path.insert(0, str(ROOT / "scripts"))
from on_device.jobs import Model, Request
from on_device.targets import Qemu
from on_device.validation import validate
from on_device.workspace import Workspace

# The first layer's output passes 65504, and the second brings it back.
OVERFLOWING = """
    Input    in   0 1 in 0=8 1=8 2=8
    BinaryOp up   1 1 in big 0=2 1=1 2=1000000.0
    UnaryOp  abs  1 1 big positive 0=0
    UnaryOp  root 1 1 positive out 0=5
"""


def needs_runner(preset):
    return pytest.mark.skipif(not (ROOT / "build" / preset / "nnfold_runner").is_file(), reason="no ncnn SDK")


@pytest.fixture
def pair(tmp_path):
    a = small_model(tmp_path / "a.param")
    nnfold("optimize", a, "-o", tmp_path / "b.param")
    return a, tmp_path / "b.param"


def with_stand_in(tmp_path, *params):
    runner = tmp_path / "nnfold_runner"
    runner.write_text(f"#!{sys.executable}\n" + (STAND_INS / "nnfold_runner").read_text())
    models = [Model(param, param.with_suffix(".bin")) for param in params]
    with Workspace(Qemu(""), str(tmp_path), launcher=[]) as space:
        space.install([NNFOLD, runner])
        status = validate(space, Request(models, [], [], tmp_path))
    return status, read_json(tmp_path / "validate.json")["models"]


def test_a_folded_model_is_valid(tmp_path, pair):
    status, sides = with_stand_in(tmp_path, *pair)
    assert status == 0 and [side["blobs_compared"] for side in sides] == [3, 1]


def test_the_first_blob_that_departs_is_named(tmp_path, pair, monkeypatch):
    monkeypatch.setenv("SPOIL", "[ab]")
    status, (a, b) = with_stand_in(tmp_path, *pair)
    assert status == 1 and a["first_departure"]["layer"] == "conv" and b["first_departure"] is None


def test_the_second_model_is_held_against_the_first(tmp_path, pair):
    status, (a, b) = with_stand_in(tmp_path, pair[0], small_model(tmp_path / "c.param", "--seed", 5))
    assert status == 1 and b["first_departure"] is None
    assert a["outputs"][0]["agrees"] and b["outputs"][0]["agrees"] is False


@needs_runner("release")
@pytest.mark.parametrize("extents", ["0=5", "0=5 1=3", "0=5 1=3 2=2", "0=5 1=3 11=7 2=2"])
def test_the_runner_keeps_every_rank(tmp_path, extents):
    model = make_model(tmp_path / "m.param", f"Input in 0 1 a/b {extents}\nSigmoid s 1 1 a/b out")
    nnfold("run", model, "-o", tmp_path / "in", "--all")
    run([ROOT / "build/release/nnfold_runner", model, "--inputs", tmp_path / "in", "-o", tmp_path / "out"])
    assert (tmp_path / "out/a%2Fb.npy").read_bytes() == (tmp_path / "in/a%2Fb.npy").read_bytes()
    nnfold("verify", model, "--against", tmp_path / "out")


@needs_cross_builds
@needs_runner("aarch64")
def test_ncnn_overflows_where_predicted_and_fp32_layers_cure_it(tmp_path):
    model, cured = make_model(tmp_path / "m.param", OVERFLOWING), tmp_path / "cured.param"
    nnfold("optimize", model, "-o", cured, *(f"--fp32-layer={layer}" for layer in ("up", "abs", "root")))
    assert "'up'" in nnfold("verify", model, "--precision=fp16", status=1).stderr
    nnfold("verify", model, cured, "--precision=fp16")

    device("qemu", "validate", model, cured, "--precision=fp16", "--runs=1", "-o", tmp_path, status=1)
    before, after = read_json(tmp_path / "validate.json")["models"]
    assert before["first_departure"]["layer"] == "up"
    assert after["first_departure"] is None and after["outputs"][0]["agrees"]

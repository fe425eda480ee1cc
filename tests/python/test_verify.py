"""verify and run, as commands."""

import numpy as np
import oracle
import pytest
from builder import Builder, raw, tagged
from harness import make_model, nnfold, report

NET = """
Input in 0 1 x 0=7 1=6 2=4
Convolution c1 1 1 x stage/a 0=4 1=3 5=1 6=144
BatchNorm n1 1 1 stage/a ../b 0=4
TanH t 1 1 ../b c
Convolution c2 1 1 c y 0=3 1=1 6=12
"""


@pytest.fixture
def net(tmp_path):
    return make_model(tmp_path / "net.param", NET)


def edited(model, *replacements):
    """The same weights under a changed graph."""
    text = model.read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    copy = model.with_name("edited.param")
    copy.write_text(text)
    copy.with_suffix(".bin").write_bytes(model.with_suffix(".bin").read_bytes())
    return copy


def test_a_difference_names_its_place(net):
    other = edited(net)
    weights = np.fromfile(other.with_suffix(".bin"), np.float32)
    right = weights[1 + 2 * 36 + 5]
    weights[1 + 2 * 36 + 5] *= 1.0001
    weights.tofile(other.with_suffix(".bin"))
    result = report("verify", net, other, "--seed", 7, status=1)
    (failure,) = result["regions"]["failures"]
    assert (failure["layer"], failure["blob"]) == ("c1", "stage/a")
    assert [failure["error"][key] for key in ("channel", "index", "expected")] == [2, 5, pytest.approx(right)]
    assert "seed 7" in result["message"]
    assert report("verify", net, other, "--tolerance", 1e-3)["blobs"][0]["snr_db"] > 60
    nnfold("verify", net, other, "--tolerance", 1e-9, status=1)


def test_the_figures_of_each_output(net, tmp_path):
    other = edited(net, ("TanH ", "Sigmoid "))
    inputs = oracle.random_inputs({"x": (9, 5, 4)})
    np.save(tmp_path / "x.npy", inputs["x"][None])
    (blob,) = report("verify", net, other, "--input", f"x={tmp_path}/x.npy", status=1)["blobs"]
    a, b = (oracle.run(model, inputs)["y"].ravel().astype(float) for model in (net, other))
    assert blob["error"] == pytest.approx(np.abs(a - b).max() / np.abs(a).max(), rel=1e-4)
    assert blob["cosine"] == pytest.approx(a @ b / np.linalg.norm(a) / np.linalg.norm(b), rel=1e-4)
    assert blob["snr_db"] == pytest.approx(20 * np.log10(np.linalg.norm(a) / np.linalg.norm(a - b)), abs=1e-3)


def test_a_layer_that_cannot_be_run(net, tmp_path):
    custom = make_model(tmp_path / "custom.param", NET.replace("TanH t 1 1 ../b c", "Mine t 1 1 ../b c 0=1"))
    nnfold("optimize", custom, "-o", tmp_path / "out.param")
    result = report("verify", custom, tmp_path / "out.param")
    assert [blob["blob"] for blob in result["blobs"]] == ["../b", "y"]
    assert "cannot run Mine" in result["notes"][0]
    assert "could not check" in nnfold("verify", custom, edited(custom, ("c 0=1", "c 0=2")), status=3).stderr
    nnfold("run", custom, "-o", tmp_path / "blobs", status=3)


def test_a_lost_or_renamed_interface_is_a_difference(net):
    nnfold("verify", net, edited(net, (" c y ", " c z ")), status=1)
    nnfold("verify", net, edited(net, (" x ", " image ")), status=1)


def test_a_name_that_another_tool_reused(tmp_path):
    lines = "Input in 0 1 x 0=5\nBinaryOp first 1 1 x a 0=2 1=1 2={}\nBinaryOp second 1 1 a y 0=2 1=1 2={}"
    first = make_model(tmp_path / "a.param", lines.format("2.0", "3.0"))
    assert (
        "other values"
        in nnfold("verify", first, make_model(tmp_path / "b.param", lines.format("3.0", "2.0"))).stdout
    )
    assert (
        "blob 'a'"
        in nnfold(
            "verify", first, make_model(tmp_path / "b.param", lines.format("3.0", "2.1")), status=1
        ).stderr
    )


def test_fp32_against_int8(tmp_path):
    def model(name, quantised):
        b = Builder(1)
        weights = b.values(4 * 64)
        tensors = (
            [tagged(np.round(weights * 127).astype(np.int8)), raw([127] * 5)]
            if quantised
            else [tagged(weights)]
        )
        b.add("InnerProduct", [b.input([64])], {0: 4, 2: 256, 8: int(quantised)}, tensors)
        return b.save(tmp_path / name)

    models = model("a.param", False), model("b.param", True)
    nnfold("verify", *models, status=1)
    nnfold("verify", *models, "--tolerance", 0.05)


def test_run_writes_blobs_inside_its_folder(net, tmp_path):
    folder = tmp_path / "new" / "blobs"
    assert "range 0,255" in nnfold("run", net, "-o", folder, "--all", "--range", "0,255").stdout
    assert sorted(file.name for file in folder.iterdir()) == [
        "..%2Fb.npy",
        "c.npy",
        "stage%2Fa.npy",
        "x.npy",
        "y.npy",
    ]
    x = np.load(folder / "x.npy")
    assert 0 <= x.min() < 20 < 235 < x.max() <= 255
    oracle.assert_close(oracle.run(net, {"x": x}, ["../b"]), {"../b": np.load(folder / "..%2Fb.npy")}, 1e-5)


def test_against_names_the_first_blob_that_departs(net, tmp_path):
    inputs = oracle.random_inputs({"x": (7, 6, 4)})
    blobs = oracle.run(net, inputs, oracle.blob_names(net))
    for blob, array in blobs.items():
        np.save(tmp_path / f"{blob.replace('/', '_')}.npy", array[None].astype(np.float64))
    assert len(report("verify", net, "--against", tmp_path)["blobs"]) == 4
    blobs["c"][1, 0, 2] += 0.5
    np.save(tmp_path / "c.npy", blobs["c"])
    np.save(tmp_path / "y.npy", blobs["y"] * 2)
    assert (
        "blob 'c': value at channel 1, index 22"
        in nnfold("verify", net, "--against", tmp_path, status=1).stderr
    )
    (tmp_path / "empty").mkdir()
    nnfold("verify", net, "--against", tmp_path / "empty", status=3)


def test_fp16_overflow_is_found_and_cured(tmp_path):
    b = Builder(1)
    y = b.add("InnerProduct", [b.input([16])], {0: 4, 2: 64}, [tagged(b.values(64) * 500)])
    b.add("TanH", [b.add("Scale", [y], {0: 4}, [raw([1000] * 4)])])
    model, out = b.save(tmp_path / "m.param"), tmp_path / "out.param"
    quiet = ["--precision", "fp16", "--range=-1e-6,1e-6", "--seed", 1]
    assert not report("verify", model, *quiet[:2], "--range=-1e-3,1e-3", "--tolerance", 1)["fp16"]["troubles"]

    nnfold("optimize", model, "-o", out)
    (trouble,) = report("verify", model, out, *quiet, status=1)["fp16"]["troubles"]
    assert (trouble["layer"], trouble["peak_in"], trouble["worse_after_folding"]) == ("l1", "weights", True)
    assert 0.13 < trouble["headroom"] < 0.15
    assert "--fp32-layer l1" in nnfold("verify", model, out, *quiet, status=1).stdout

    nnfold("optimize", model, "-o", out, "--fp32-layer", "l1")
    assert not report("verify", model, out, *quiet)["fp16"]["troubles"]


def test_fp16_drift_is_reported(tmp_path):
    model = make_model(tmp_path / "m.param", "Input in 0 1 x 0=64\nBinaryOp centre 1 1 x y 0=1 1=1 2=1000.0")
    (trouble,) = report("verify", model, "--precision", "fp16", "--range", "999,1001", status=1)["fp16"][
        "troubles"
    ]
    assert (trouble["layer"], trouble["overflows"]) == ("centre", False)
    assert 0.2 < trouble["drift"] < 0.27


@pytest.mark.parametrize("kind", ["SDPA", "MultiHeadAttention"])
def test_a_cache_gives_what_the_whole_sequence_gives(kind, tmp_path):
    """ncnn keeps its caches in a private layout, so they are checked against a run without one."""
    b = Builder(1)
    if kind == "SDPA":
        x, params, tensors, copies = b.input([2, 5, 4]), {}, [], 3
    else:
        x, params, tensors, copies = (
            b.input([5, 4]),
            {0: 4, 1: 2, 2: 16},
            [b.weights(4, 4) + raw(b.values(4)) for _ in range(4)],
            1,
        )
    past, present = b.add("Slice", [x], {0: [3, 2], 1: -2}, tops=2)
    whole = b.add(kind, [x] * copies, params, tensors)
    caches = [past, past]
    if kind == "MultiHeadAttention":
        projections = [
            b.add("InnerProduct", [past], {0: 4, 1: 1, 2: 16}, [tensor]) for tensor in tensors[1:3]
        ]
        caches = [b.add("Permute", [projection], {0: 1}) for projection in projections]
    cached, *_ = b.add(kind, [present] * copies + caches, params | {7: 1}, tensors, tops=3)
    nnfold("run", b.save(tmp_path / "m.param"), "-o", tmp_path)
    assert np.load(tmp_path / f"{cached}.npy") == pytest.approx(
        np.load(tmp_path / f"{whole}.npy")[..., 3:, :], abs=1e-5
    )

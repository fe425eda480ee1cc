"""The public graphs in ../shared/graphs, with synthetic weights."""

import numpy as np
import oracle
import pytest
from harness import FULL, QUICK, assert_idempotent, index_shapes, nnfold, report, shape_options, shared_rows

GRAPHS = shared_rows("graphs/index.tsv", lambda row: "no-magic" not in row["traits"])
MOST_BYTES = 1e10 if FULL else 8e6 if QUICK else 150e6
MOST_MACS = 1e12 if FULL else 2e8 if QUICK else 5e9
DETECTORS = ("DetectionOutput", "YoloDetectionOutput", "Yolov3DetectionOutput")


@pytest.fixture
def graph(row, tmp_path):
    """The model, its options, and what inspect says of it."""
    options = shape_options(index_shapes(row))
    facts = report("inspect", row["path"], *options)
    if facts["cost"]["weight_bytes"] > MOST_BYTES:
        pytest.skip("too large without NNFOLD_FULL")
    nnfold("synth", row["path"], "-o", tmp_path / "model.param")
    yield tmp_path / "model.param", options, facts
    for weights in tmp_path.glob("*.bin"):
        weights.unlink()


@pytest.mark.parametrize("row", GRAPHS)
def test_optimises_verifies_and_stays(graph, tmp_path):
    model, options, facts = graph
    out = tmp_path / "out.param"
    for extra in (["--storage", "fp16"], options):
        result = report("optimize", model, "-o", out, *extra)
        assert not [note for note in result["notes"] if "could not be checked" in note]
        assert_idempotent(out, *extra)
        if facts["cost"]["macs"] <= MOST_MACS and (facts["cost"]["layers_without_shapes"] < 3 or FULL):
            nnfold("verify", model, out, *options)


@pytest.mark.parametrize(
    "row",
    shared_rows(
        "graphs/index.tsv",
        lambda row: "no-magic" not in row["traits"] and "custom=" not in row["traits"] and row["shapes"],
    ),
)
def test_shapes_and_values_are_those_of_ncnn(row, graph, tmp_path):
    model, _, facts = graph
    if facts["cost"]["macs"] > MOST_MACS:
        pytest.skip("too slow without NNFOLD_FULL")
    inputs = oracle.random_inputs(index_shapes(row))
    if any("cannot take input" in note and "declared shape" not in note for note in facts["notes"]):
        pytest.skip("the graph contradicts itself, so ncnn reads out of bounds")
    tops = [
        top
        for layer in facts["layers"]
        if layer["type"] not in (*DETECTORS, "Split", "Input")
        for top in layer["tops"]
    ]
    partly_known = (
        any(top["blob"].startswith("out_cache") for top in tops) or row["name"] == "mobilenet-caffe-raw-int8"
    )
    real = oracle.run(model, inputs, [top["blob"] for top in tops])
    for top in tops:
        shape = list(real[top["blob"]].shape[::-1])
        assert top["shape"] == shape or (
            partly_known and all(a in (None, b) for a, b in zip(top["shape"] or shape, shape, strict=True))
        ), top["blob"]

    # The last blobs before any Softmax or detection layer show whether the weights kept their scale.
    last = [layer["tops"][0]["blob"] for layer in facts["layers"] if layer["macs"] > 0][-1]
    assert 1e-2 < np.sqrt(np.mean(real[last].astype(float) ** 2)) < 1e2
    options = []
    for blob, array in inputs.items():
        np.save(tmp_path / f"in{len(options)}.npy", array)
        options.append(f"--input={blob}={tmp_path}/in{len(options)}.npy")
    file = report("run", model, "-o", tmp_path / "blobs", "--extract", last, *options)["files"][0]["file"]
    tolerance = (
        0.1 if "int8" in row["traits"] else 1e-3
    )  # One value that rounds the other way is a whole step.
    oracle.assert_close({last: real[last]}, {last: np.load(tmp_path / "blobs" / file)}, tolerance)

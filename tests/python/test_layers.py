"""Each layer type with seeded random parameters: its shapes and values are those of the real ncnn."""

import zlib

import numpy as np
import oracle
import pytest
from builder import Builder
from harness import FULL, QUICK, report
from layer_recipes import RUNNABLE, SHAPE_ONLY

COPIES = 200 if FULL else 4 if QUICK else 40


def many_of(kind, recipe, path):
    """One model with many independent layers of the kind, and what ncnn computes for it."""
    builder = Builder(zlib.crc32(kind.encode()))
    for _ in range(COPIES):
        recipe(builder, kind)
    inputs = oracle.random_inputs(builder.shapes)
    return inputs, oracle.run(builder.save(path), inputs)


@pytest.mark.parametrize("kind", RUNNABLE)
def test_values(kind, tmp_path):
    model = tmp_path / "model.param"
    inputs, outputs = many_of(kind, RUNNABLE[kind], model)
    for blob, array in (inputs | outputs).items():
        np.save(tmp_path / f"{blob}.npy", array)
    result = report("verify", model, "--against", tmp_path, "--tolerance", 1e-4, status=None)
    lines = {line.split()[1]: line for line in model.read_text().splitlines()[2:]}
    assert result["status"] == "ok", [lines[b["layer"]] for b in result.get("blobs", []) if not b["agrees"]][
        :3
    ] + [result["message"]]
    computed = {blob: list(array.shape[::-1]) for blob, array in outputs.items() if blob not in inputs}
    assert {blob["blob"]: blob["shape"] for blob in result["blobs"]} == computed


@pytest.mark.parametrize("kind", SHAPE_ONLY)
def test_shapes(kind, tmp_path):
    _, outputs = many_of(kind, SHAPE_ONLY[kind], tmp_path / "model.param")
    inferred = {
        blob["blob"]: blob["shape"] for blob in report("inspect", tmp_path / "model.param")["outputs"]
    }
    assert inferred == {blob: list(array.shape[::-1]) for blob, array in outputs.items()}

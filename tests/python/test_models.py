"""The public models in ../shared/models, judged by the real ncnn."""

import numpy as np
import oracle
import pytest
from harness import (
    QUICK,
    assert_idempotent,
    index_shapes,
    needs_shared,
    nnfold,
    peer,
    report,
    shape_options,
    shared_rows,
)

SMALL = ("dtln-2", "mobilefacenet", "mtcnn-onet", "silentface-live2", "ultraface-slim320")


def loads(row):
    return "no-magic" not in row["traits"]


MODELS = shared_rows("models/index.tsv", lambda row: loads(row) and (not QUICK or row["name"] in SMALL))


def for_ncnn(param, copy):
    """The model with a built-in layer of the same shapes for each custom one, which ncnn cannot load."""
    lines = param.read_text().splitlines()
    for i, words in enumerate(map(str.split, lines)):
        if words[:1] == ["YoloV5Focus"]:
            lines[i] = " ".join(["Reorg", *words[1:], "0=2"])
        if words[:1] == ["Split"] and words[3] == "1" and words[-1].startswith("-23330=8,"):
            lines[i] = " ".join(words[:-1])  # Hints for two tops, which ncnn refuses.
        if words[:1] == ["rife.Warp"]:
            lines[i] = " ".join(["Crop", *words[1:4], words[4], words[4], words[6]])
    copy.write_text("\n".join(lines) + "\n")
    copy.with_suffix(".bin").symlink_to(param.with_suffix(".bin"))
    return copy


def steady_blobs(param):
    """All but those of detection layers, whose rows come and go with the last digit."""
    return [top for kind, *_, tops in oracle.layer_lines(param) if kind != "DetectionOutput" for top in tops]


@pytest.mark.parametrize("row", MODELS)
def test_every_surviving_blob_keeps_its_values(row, tmp_path):
    out = tmp_path / "out.param"
    options = shape_options(index_shapes(row))
    result = report("optimize", row["path"], "-o", out, *options)
    assert oracle.output_names(out) == oracle.output_names(row["path"])
    assert set(result["vanished_blobs"]) == set(oracle.blob_names(row["path"])) - set(oracle.blob_names(out))
    assert result["after"]["layers"] <= int(row["layers_after_ncnnoptimize"] or result["before"]["layers"])
    assert_idempotent(out, *options)

    inputs = oracle.random_inputs(index_shapes(row))
    shared = [blob for blob in steady_blobs(out) if blob not in result["new_blobs"]]
    before = oracle.run(for_ncnn(row["path"], tmp_path / "a.param"), inputs, shared)
    oracle.assert_close(before, oracle.run(for_ncnn(out, tmp_path / "b.param"), inputs, shared), 2e-4)


@pytest.mark.parametrize("row", MODELS)
def test_the_executor_agrees_with_ncnn_blob_by_blob(row, tmp_path):
    model = for_ncnn(row["path"], tmp_path / "model.param")
    dumps = tmp_path / "dumps"
    dumps.mkdir()
    splits = {top for kind, *_, tops in oracle.layer_lines(model) if kind == "Split" for top in tops}
    blobs = [blob for blob in steady_blobs(model) if blob not in splits]
    for blob, array in oracle.run(model, oracle.random_inputs(index_shapes(row)), blobs).items():
        np.save(dumps / f"{blob.replace('/', '%2F')}.npy", array)
    result = report("verify", model, "--against", dumps, "--tolerance", 2e-4)
    assert len(result["blobs"]) == len(blobs) - len(result["inputs"])
    for file in dumps.iterdir():
        file.unlink()


@pytest.mark.parametrize("storage", ["keep", "fp16"])
@pytest.mark.parametrize("row", MODELS)
def test_no_false_alarm_on_our_output(row, storage, tmp_path):
    nnfold("optimize", row["path"], "-o", tmp_path / "out.param", "--storage", storage)
    assert report("verify", row["path"], tmp_path / "out.param", *shape_options(index_shapes(row)))["blobs"]


@pytest.mark.parametrize("flag", [0, 1])
@pytest.mark.parametrize("row", shared_rows("models/index.tsv", lambda row: row["layers_after_ncnnoptimize"]))
def test_no_false_alarm_on_ncnnoptimize(row, flag, tmp_path):
    assert peer(row["path"], tmp_path / "out.param", flag).returncode == 0
    nnfold("verify", row["path"], tmp_path / "out.param", *shape_options(index_shapes(row)))


@needs_shared
def test_more_layers_go_than_with_ncnnoptimize():
    ours = theirs = 0
    for (row,), *_ in shared_rows("models/index.tsv", lambda row: row["layers_after_ncnnoptimize"]):
        ours += (
            int(row["layers"])
            - report("inspect", row["path"], *shape_options(index_shapes(row)))["layers_after"]
        )
        theirs += int(row["layers"]) - int(row["layers_after_ncnnoptimize"])
    assert ours >= 1.15 * theirs


@pytest.mark.parametrize("row", shared_rows("models/index.tsv", lambda row: row["layers_after_ncnnoptimize"]))
def test_the_ncnnoptimize_form_leaves_no_more_layers(row, tmp_path):
    files = [row["path"], row["path"].with_suffix(".bin"), tmp_path / "out.param", tmp_path / "out.bin"]
    result = report(*files, 0, *shape_options(index_shapes(row)))
    assert result["after"]["layers"] <= int(row["layers_after_ncnnoptimize"])

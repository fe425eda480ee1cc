"""The tiny models in ../shared/cases, judged by the real ncnn."""

import oracle
import pytest
from harness import assert_idempotent, nnfold, peer, report, shared_rows

CASES = shared_rows("cases/cases.tsv")


def declared_shapes(param):
    return {entry["blob"]: tuple(entry["shape"]) for entry in report("inspect", param)["inputs"]}


def storage(case):
    return ["--storage", "fp16"] if case["fp16"] == "1" else []


@pytest.mark.parametrize("case", CASES)
def test_optimising_keeps_the_outputs(case, tmp_path):
    out = tmp_path / "out.param"
    nnfold("optimize", case["path"], "-o", out, *storage(case))
    inputs = oracle.random_inputs(declared_shapes(case["path"]))
    oracle.assert_close(oracle.run(case["path"], inputs), oracle.run(out, inputs), 1e-5)
    assert oracle.counted_layers(out) <= int(case["most_layers"])
    assert_idempotent(out, *storage(case))
    nnfold("verify", case["path"], out)


@pytest.mark.parametrize("case", CASES)
def test_the_ncnnoptimize_form_does_the_folds_and_no_more(case, tmp_path):
    out = tmp_path / "out.param"
    nnfold(case["path"], case["path"].with_suffix(".bin"), out, out.with_suffix(".bin"), case["fp16"])
    assert (oracle.counted_layers(out) <= int(case["most_layers"])) == (case["kind"] != "beyond")


@pytest.mark.parametrize("case", CASES)
def test_verify_judges_ncnnoptimize_as_ncnn_does(case, tmp_path):
    out = tmp_path / "out.param"
    if peer(case["path"], out, case["fp16"]).returncode != 0:
        pytest.skip("ncnnoptimize crashes on this case")
    status = nnfold("verify", case["path"], out, status=None).returncode
    right = oracle.in_child(oracle.same_outputs, case["path"], out, declared_shapes(case["path"]))
    assert status == 0 if right else status in (1, 2)

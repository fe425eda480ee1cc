"""The options of optimize, its ncnnoptimize form, and inspect."""

import os

import numpy as np
import oracle
import pytest
from builder import Builder, raw, tagged
from harness import NNFOLD, assert_idempotent, make_model, nnfold, report, write_param

CHAIN = """
Input in 0 1 x 0=7 1=6 2=4
Convolution c1 1 1 x a 0=4 1=3 5=1 6=144
BatchNorm n1 1 1 a b 0=4
Split s 1 2 b b0 b1
Convolution c2 1 1 b0 c 0=4 1=1 6=16
BatchNorm n2 1 1 c d 0=4
ReLU r 1 1 d e
BinaryOp add 2 1 e b1 y
"""
IMAGE = oracle.random_inputs({"x": (7, 6, 4)})


@pytest.fixture
def chain(tmp_path):
    return make_model(tmp_path / "chain.param", CHAIN)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.param"


def layer_names(param):
    return [name for _, name, *_ in oracle.layer_lines(param)]


def hints(param):
    lines = map(str.split, param.read_text().splitlines()[2:])
    return {words[1]: word[7:] for words in lines for word in words if word.startswith("-23330=")}


def test_the_report_lists_what_changed(chain, out):
    result = report("optimize", chain, "-o", out)
    assert [(r["pass"], r["layers"]) for r in result["applied"]] == [
        ("fold-affine", ["c1", "n1"]),
        ("fold-affine", ["c2", "n2"]),
        ("fuse-activation", ["c2", "r"]),
    ]
    assert result["vanished_blobs"] == ["a", "c", "d"]
    assert result["new_features"] == ["the activation code 1 (ReLU)"]
    assert result["after"]["macs"] == 20 * (144 + 16)
    assert result["after"]["weight_bytes"] == out.with_suffix(".bin").stat().st_size
    assert result["after"]["blob_traffic_bytes"] == 4 * (168 + 80 * 6)
    assert 0 < result["regions"]["worst"]["error"]["share_of_bound"] < 1


def test_keep_and_skip(chain, out):
    assert report("optimize", chain, "-o", out, "--keep", "a", "--skip", "fuse-activation")[
        "vanished_blobs"
    ] == ["c"]
    assert oracle.run(out, IMAGE, ["a"])["a"].tobytes() == oracle.run(chain, IMAGE, ["a"])["a"].tobytes()
    assert "its blob is 'a'" in nnfold("optimize", chain, "-o", out, "--keep", "c1", status=2).stderr
    assert "fold-affine" in nnfold("optimize", chain, "-o", out, "--skip", "fold", status=2).stderr


@pytest.mark.parametrize(
    ("options", "inputs", "outputs", "layers"),
    [
        (["--to", "d"], ["x"], ["d"], ["in", "c1", "c2"]),
        (["--from", "b"], ["b"], ["y"], ["b_input", "s", "c2", "add"]),
        (["--from", "b0", "--to", "c", "--to", "e"], ["b0"], ["c", "e"], ["b0_input", "c2", "n2", "r"]),
    ],
)
def test_cuts_at_blobs(chain, out, options, inputs, outputs, layers):
    nnfold("optimize", chain, "-o", out, *options)
    assert layer_names(out) == layers
    whole = oracle.run(chain, IMAGE, inputs + outputs)
    oracle.assert_close(
        {b: whole[b] for b in outputs}, oracle.run(out, {b: whole[b] for b in inputs}, outputs), 1e-5
    )
    assert "is a cut of the first" in nnfold("verify", chain, out).stdout


def test_hints_are_written_only_when_asked_and_are_never_stale(chain, out, tmp_path):
    nnfold("optimize", chain, "-o", out)
    assert not hints(out)
    nnfold("optimize", chain, "-o", out, "--shape-hints", "--skip", "fold-affine")
    assert hints(out)["c1"] == "4,3,5,4,4"
    assert hints(out)["s"] == "8,3,5,4,4,3,5,4,4"
    nnfold("optimize", out, "-o", tmp_path / "wider.param", "--shape", "x=9,6,4")
    assert hints(tmp_path / "wider.param")["c1"] == "4,3,7,4,4"

    volume = make_model(tmp_path / "volume.param", "Input in 0 1 x 0=2 1=3 11=4 2=5\nTanH t 1 1 x y")
    nnfold("optimize", volume, "-o", out, "--shape-hints")
    assert hints(out)["t"] == "5,4,2,3,4,5"


def test_treat_lets_a_custom_layer_fold(tmp_path, out):
    real = make_model(
        tmp_path / "real.param", CHAIN.replace("BatchNorm n1 1 1 a b 0=4", "Scale n1 1 1 a b 0=4 1=1")
    )
    custom = tmp_path / "custom.param"
    custom.write_text(real.read_text().replace("Scale ", "MyScale "))
    nnfold("optimize", custom, "--bin", real.with_suffix(".bin"), "-o", out, "--treat", "MyScale=Scale")
    oracle.assert_close(oracle.run(real, IMAGE), oracle.run(out, IMAGE), 1e-5)


def test_a_contradicted_input_line_counts_as_unknown(tmp_path, out):
    model = make_model(tmp_path / "m.param", CHAIN.replace("0=7 1=6 2=4", "0=4 1=6 2=7"))
    result = report("optimize", model, "-o", out)
    assert "counts as unknown" in result["notes"][0]
    assert result["after"]["layers"] == 3
    assert "'c1'" in nnfold("optimize", model, "-o", out, "--shape", "x=4,6,7", status=2).stderr


def test_a_contradicted_input_line_stays_unknown_after_rewrites(tmp_path, out):
    layers = """
        Input in 0 1 x 0=7 1=6 2=4
        Reduction r1 1 1 x a 0=3 1=0 -23303=1,2 5=1
        Reduction r2 1 1 a b 0=3 1=0 -23303=1,1 5=1
        Diag d 1 1 b c
        Convolution conv 1 1 c y 0=5 1=1 6=20
    """
    result = report("optimize", make_model(tmp_path / "m.param", layers), "-o", out)
    assert [rewrite["pass"] for rewrite in result["applied"]] == ["inner-product"]


def test_shape_allows_what_an_unknown_rank_forbids(tmp_path, out):
    model = make_model(
        tmp_path / "m.param", "Input in 0 1 x\nInnerProduct f 1 1 x a 0=4 2=32\nBatchNorm n 1 1 a y 0=4"
    )
    assert "--shape would allow it" in report("optimize", model, "-o", out)["declined"][0]["reason"]
    assert report("optimize", model, "-o", out, "--shape", "x=8")["after"]["layers"] == 1


def test_a_feature_mask_passes_to_the_layer_that_takes_over(chain, out):
    nnfold("optimize", chain, "-o", out, "--fp32-layer", "n2")
    assert [line.split()[1] for line in out.read_text().splitlines() if "31=3" in line] == ["c2"]


def test_a_layer_in_fp32_never_reads_an_fp16_blob(chain, out):
    nnfold("optimize", chain, "-o", out, "--fp32-layer", "n2", "--fp32-layer", "add")
    assert layer_names(out) == ["in", "c1", "s", "to_fp32_0", "c2", "to_fp32_1", "add"]
    oracle.assert_close(oracle.run(chain, IMAGE), oracle.run(out, IMAGE), 1e-5)
    assert_idempotent(out)
    nnfold("verify", chain, out, "--precision", "fp16")

    chain.write_text(chain.read_text().replace("0=4 1=1 6=16", "0=4 1=1 6=16 31=3"))
    assert "'c2': is kept in fp32 but reads an fp16 blob" in report("inspect", chain)["hazards"][0]
    assert "--fp32-layer c2" in nnfold("verify", chain, "--precision", "fp16", status=1).stdout


@pytest.mark.parametrize(
    ("row", "bias", "cause"),
    [(1e-7, 1.0, None), (1e-20, 0.0, None), (1e-6, 0.0, "underflow"), (1e6, 0.0, "overflow")],
)
def test_fp16_spares_only_what_it_would_damage(row, bias, cause, tmp_path, out):
    b = Builder(1)
    weights = b.values(64).reshape(4, 16) * np.float32([[1], [row], [1], [1]])
    b.add("InnerProduct", [b.input([16])], {0: 4, 1: 1, 2: 64}, [tagged(weights), raw([0, bias, 0, 0])])
    kept = report("optimize", b.save(tmp_path / "m.param"), "-o", out, "--storage", "fp16")["kept_fp32"]
    assert [cause in line for line in kept] == [True] * bool(cause)
    assert out.with_suffix(".bin").read_bytes()[:-16] == tagged(
        weights if cause else weights.astype(np.float16)
    )


@pytest.mark.parametrize("overflows", [False, True])
def test_a_tensor_that_is_checked_while_it_is_written(overflows, tmp_path, out):
    b = Builder(1)
    weights = b.values(2100 * 4096).reshape(2100, 4096)
    weights[1000, 7] = 6e4 if overflows else 1
    y = b.add("InnerProduct", [b.input([4096])], {0: 2100, 2: weights.size}, [tagged(weights)])
    b.add("Scale", [y], {0: 2100}, [raw([2] * 2100)])
    result = report("optimize", b.save(tmp_path / "m.param"), "-o", out, "--storage", "fp16")
    assert (len(result["kept_fp32"]), result["regions"]["executed"]) == (overflows, 1)
    expected = tagged((2 * weights).astype(np.float32 if overflows else np.float16))
    assert np.array_equal(np.fromfile(out.with_suffix(".bin"), np.uint8), np.frombuffer(expected, np.uint8))


@pytest.mark.parametrize(
    ("kind", "params", "length", "scales"),
    [
        ("Convolution", {1: 3}, 45, 5),
        ("ConvolutionDepthWise", {1: 3, 7: 5}, 9, 1),
        ("InnerProduct", {}, 80, 5),
    ],
)
def test_int8_layers_fold_into_their_scales(kind, params, length, scales, tmp_path, out):
    b = Builder(2)
    weights = tagged(b.values(5 * length, -127, 127).astype(np.int8))
    params = params | {0: 5, 8: 2, (2 if kind == "InnerProduct" else 6): 5 * length}
    y = b.add(kind, [b.input([5, 4, 4])], params, [weights, raw(b.values(scales, 300, 400)), raw([100])])
    b.add("ReLU", [b.add("Scale", [y], {0: 5, 1: 1}, [raw([2, -1, 0.5, 1, -3]), raw(b.values(5))])])
    model = b.save(tmp_path / "m.param")
    assert report("optimize", model, "-o", out, "--storage", "fp16")["after"]["layers"] == 1
    assert out.with_suffix(".bin").read_bytes().startswith(weights)
    inputs = oracle.random_inputs(b.shapes)
    oracle.assert_close(oracle.run(model, inputs), oracle.run(out, inputs), 1e-5)


def test_a_folded_mean_costs_fp16_no_accuracy(tmp_path, out):
    b = Builder(3)
    centred = b.add(
        "BatchNorm", [b.input([16, 5, 5])], {0: 16}, [raw(np.full(16, v)) for v in (1, 200, 1, 0)]
    )
    b.add("Convolution", [centred], {0: 8, 1: 3, 6: 8 * 144}, [b.weights(8, 144)])
    model = b.save(tmp_path / "m.param")
    assert report("optimize", model, "-o", out, "--storage", "fp16")["after"]["layers"] == 1
    inputs = {blob: array + 200 for blob, array in oracle.random_inputs(b.shapes).items()}
    oracle.assert_close(oracle.run(model, inputs), oracle.run(out, inputs), 1e-3)


def test_two_scalars_do_not_become_a_large_tensor(tmp_path, out):
    layers = """
        Input in 0 1 x
        Reshape r 1 1 x a 0=1000000
        BinaryOp mul 1 1 a b 0=2 1=1 2=3.0
        BinaryOp add 1 1 b y 0=0 1=1 2=1.0
    """
    result = report("optimize", make_model(tmp_path / "m.param", layers), "-o", out)
    assert result["after"]["weight_bytes"] == 0


def test_outputs_keep_their_order(tmp_path, out):
    layers = """
        Input in 0 1 x 0=7 1=6 2=4
        Split s 1 2 x a b
        Convolution c 1 1 a v 0=4 1=1 6=16
        TanH t 1 1 b first
        ReLU r 1 1 v second
    """
    nnfold("optimize", make_model(tmp_path / "m.param", layers), "-o", out)
    assert layer_names(out) == ["in", "s", "t", "c"]


def test_unread_constants_go(tmp_path, out):
    nnfold(
        "optimize",
        make_model(tmp_path / "m.param", "MemoryData m 0 1 m 0=4\nInput in 0 1 x\nTanH t 1 1 x y"),
        "-o",
        out,
    )
    assert layer_names(out) == ["in", "t"]
    assert out.with_suffix(".bin").read_bytes() == b""


def test_a_rewrite_that_cannot_be_checked_is_taken_back(tmp_path, out):
    layers = CHAIN + "MemoryData m 0 1 m 0=1\nBinaryOp unknown 2 1 y m z 0=99"
    result = report("optimize", make_model(tmp_path / "m.param", layers), "-o", out)
    assert "could not be checked" in result["notes"][0]
    assert layer_names(out) == ["in", "c1", "s", "c2", "add", "m", "unknown"]


def test_the_bytes_depend_on_neither_isa_nor_threads(tmp_path, out):
    layers = """
        Input in 0 1 x 0=5 1=5 2=301
        Scale t 1 1 x a 0=301 1=1
        Convolution c 1 1 a b 0=99 1=3 6=268191
        BatchNorm n 1 1 b y 0=99
    """
    model = make_model(tmp_path / "m.param", layers)
    isas = nnfold("--version").stdout.split("(")[1].rstrip(")\n").split(", ")
    for storage in ("fp32", "fp16"):
        results = set()
        for isa, threads in [(isa, threads) for isa in isas for threads in (1, 3)]:
            nnfold("optimize", model, "-o", out, "--storage", storage, "--isa", isa, "--threads", threads)
            results.add(out.with_suffix(".bin").read_bytes())
        assert len(results) == 1


class TestNcnnoptimizeForm:
    def files(self, model, out):
        return [model, model.with_suffix(".bin"), out, out.with_suffix(".bin")]

    @pytest.mark.parametrize(("flag", "weight_bytes"), [("0", 4), ("1", 2), ("65536", 2)])
    def test_flags(self, chain, out, flag, weight_bytes):
        done = nnfold(*self.files(chain, out), flag)
        assert out.with_suffix(".bin").stat().st_size == 160 * weight_bytes + 2 * (4 + 16)
        assert "input = x\nextract = y\nestimated memory footprint = " in done.stderr
        assert "mac = 3200 = 0.00 M" in done.stderr

    @pytest.mark.parametrize("flag", ["65535", "2", "fp16"])
    def test_other_flags_are_refused(self, chain, out, flag):
        assert "65536" in nnfold(*self.files(chain, out), flag, status=2).stderr
        assert not out.exists()

    def test_null_weights_through_a_link(self, tmp_path, out):
        link = tmp_path / "ncnnoptimize"
        link.symlink_to(NNFOLD.resolve())
        graph = write_param(tmp_path / "graph.param", CHAIN)
        assert os.spawnv(os.P_WAIT, link, [link, graph, "null", out, out.with_suffix(".bin"), "0"]) == 0
        assert np.isfinite(oracle.run(out, IMAGE)["y"]).all()

    def test_cut_layers_give_a_model_that_loads(self, chain, out):
        nnfold(*self.files(chain, out), "0", "c2", "r")
        whole = oracle.run(chain, IMAGE, ["b0", "e"])
        oracle.assert_close({"e": whole["e"]}, oracle.run(out, {"b0": whole["b0"]}), 1e-5)
        assert "'nowhere'" in nnfold(*self.files(chain, out), "0", "nowhere", status=2).stderr


def test_inspect_without_weights(tmp_path):
    result = report("inspect", write_param(tmp_path / "graph.param", CHAIN))
    assert result["inputs"] == [{"blob": "x", "shape": [7, 6, 4]}]
    assert result["outputs"] == [{"blob": "y", "shape": [5, 4, 4]}]
    assert result["layers_by_type"]["BatchNorm"] == 2
    assert (result["has_weights"], result["layers_after"], result["cost"]["macs"]) == (False, 3, 3200)


def test_the_cost_of_an_absurd_input_stays_in_range(tmp_path):
    graph = write_param(tmp_path / "m.param", "Input in 0 1 x 0=1073741824 1=1073741824 2=2")
    assert report("inspect", graph)["cost"]["peak_blob_bytes"] == 4 * (2**31 - 1)


def test_inspect_finds_hazards(tmp_path):
    model = make_model(tmp_path / "m.param", CHAIN + "Clip k 1 1 e z 1=6")
    with model.with_suffix(".bin").open("r+b") as weights:
        weights.seek(8)
        weights.write(raw([np.nan]))
    hazards = "\n".join(report("inspect", model)["hazards"])
    assert "'c1': 1 of its weights are NaN" in hazards
    assert "'e' is read twice without a Split" in hazards
    assert "'k': parameter 1 is a float spelled as an integer" in hazards

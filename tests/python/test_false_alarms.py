"""Sound rewrites whose check needs more than the region itself shows."""

import numpy as np
import oracle
import pytest
from builder import Builder, raw, tagged
from harness import assert_idempotent, make_model, nnfold, report

# Each with the layers that remain, and a size that the model takes.
GRAPHS = {
    "a vector forces the channels": (
        """
        Input in 0 1 x 0=7 1=5
        ExpandDims e 1 1 x a -23303=1,2
        Permute p 1 1 a b 0=1
        MemoryData m 0 1 m 0=5
        BinaryOp mul 2 1 b m c 0=2
        Convolution conv 1 1 c y 0=4 1=1 6=20
        """,
        2,
        (7, 5),
    ),
    "a constant forces the channels": (
        """
        Input in 0 1 x 0=7 1=5
        ExpandDims e 1 1 x a -23303=1,2
        Permute p 1 1 a b 0=1
        MemoryData m 0 1 m 0=1 1=1 2=5
        BinaryOp mul 2 1 b m c 0=2
        Convolution conv 1 1 c y 0=4 1=1 6=20
        """,
        2,
        (7, 5),
    ),
    "both factors of a gate have one rank": (
        """
        Input in 0 1 x
        BinaryOp add 1 1 x a 0=0 1=1 2=0.5
        BinaryOp mul 1 1 a b 0=2 1=1 2=3.0
        RMSNorm n 1 1 b c 0=6
        Split s 1 2 c c0 c1
        Sigmoid gate 1 1 c1 d
        BinaryOp swish 2 1 c0 d e 0=2
        Convolution1D conv 1 1 e y 0=3 1=1 6=15
        """,
        4,
        (6, 5),
    ),
    "reshapes rule out a rank": (
        """
        Input in 0 1 x
        InnerProduct first 1 1 x a 0=6 2=840
        TanH t 1 1 a b
        BatchNorm n 1 1 b c 0=6
        InnerProduct second 1 1 c d 0=5 2=30
        Reshape r 1 1 d e 0=-1 1=5
        Flatten f 1 1 e f
        ExpandDims e 1 1 f g -23303=1,1
        Convolution1D conv 1 1 g y 0=2 1=1 6=10
        """,
        5,
        (7, 5, 4),
    ),
    "a norm forces the width": (
        """
        Input in 0 1 x 0=5 1=5 2=3
        Reshape r 1 1 x a 0=-1 1=3
        ExpandDims e 1 1 a b -23303=1,2
        Squeeze s 1 1 b c -23303=1,-1
        LayerNorm n 1 1 c y 0=25
        """,
        2,
        (5, 5, 3),
    ),
    "a count is forced behind a window": (
        """
        Input in 0 1 x
        Deconvolution d 1 1 x a 0=5 1=3 3=2 6=180
        Flatten f 1 1 a b
        BinaryOp half 1 1 b c 0=2 1=1 2=0.5
        Reshape r 1 1 c y 0=25 1=27
        """,
        2,
        (4, 7, 4),
    ),
    "a long sequence is forced behind a window": (
        """
        Input in 0 1 x
        Scale s 1 1 x a 0=5 1=1
        Convolution1D conv 1 1 a b 0=5 1=2 6=50
        Flatten f 1 1 b c
        Reshape r 1 1 c y 0=34 1=35
        """,
        2,
        (239, 5),
    ),
    "a gain passes pooling that rounds up": (
        """
        Input in 0 1 x 0=8 1=8 2=3
        Convolution conv 1 1 x a 0=4 1=1 6=12
        Pooling p 1 1 a b 1=3 2=2
        BatchNorm n 1 1 b y 0=4
        """,
        2,
        (8, 8, 3),
    ),
    "an activation hides a window of padding": (
        """
        Input in 0 1 x 0=8 1=8 2=3
        Convolution conv 1 1 x a 0=4 1=1 6=12
        Pooling p 1 1 a b 1=3 2=2
        ReLU r 1 1 b y
        """,
        3,
        (2, 2, 3),
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_shapes_that_other_layers_decide(name, tmp_path):
    layers, remaining, shape = GRAPHS[name]
    model, out = make_model(tmp_path / "m.param", layers), tmp_path / "out.param"
    result = report("optimize", model, "-o", out)
    assert (result["after"]["layers"], result["notes"]) == (remaining, [])
    assert_idempotent(out)
    nnfold("verify", model, out, "--shape", "x=" + ",".join(map(str, shape)))
    oracle.same_outputs(model, out, {"x": shape})


@pytest.mark.parametrize("error, status", [(0, 0), (0.02, 1)])
def test_a_shift_behind_an_activation_in_fp16(error, status, tmp_path):
    def model(name, shift):
        b = Builder(1)
        quiet = b.add("ReLU", [b.add("BinaryOp", [b.input([3])], {0: 2, 1: 1, 2: 0.01})])
        shifted = b.add("Bias", [quiet], {0: 3}, [raw([shift] * 3)])
        b.add("InnerProduct", [shifted], {0: 4, 2: 12}, [b.weights(4, 3)])
        return b.save(tmp_path / name)

    out = tmp_path / "out.param"
    result = report("optimize", model("wrong.param", 1 + error), "-o", out, "--storage", "fp16")
    assert result["after"]["layers"] == 2
    assert report("verify", model("m.param", 1), out, status=status)["regions"]["executed"] == 1


def test_a_small_output_that_is_nearly_cut_off(tmp_path):
    b = Builder(1)
    x = b.add("TanH", [b.input([64])])
    weights = b.values(64) / 4
    nnfold("run", b.save(tmp_path / "m.param"), "-o", tmp_path)
    bias = 1e-5 - np.load(tmp_path / f"{x}.npy") @ weights
    b.add("InnerProduct", [x], {0: 1, 1: 1, 2: 64, 9: 1}, [tagged(weights), raw([bias])])
    model, out = b.save(tmp_path / "m.param"), tmp_path / "out.param"
    nnfold("optimize", model, "-o", out, "--storage", "fp16")
    nnfold("verify", model, out, "--tolerance", 0.05, status=1)
    result = report("verify", model, out)
    assert result["blobs"][0]["error"] < 1e-3
    assert "16 seeded inputs" in result["notes"][0]


def test_inputs_without_an_input_layer_have_no_order(tmp_path):
    layers = "Dropout d 1 1 first a\nBinaryOp sub 2 1 second a y 0=1"
    result = report("optimize", make_model(tmp_path / "m.param", layers), "-o", tmp_path / "out.param")
    assert result["after"]["layers"] == 1


def test_shapes_behind_a_misfit_stay_unknown(tmp_path):
    layers = """
        Input in 0 1 x 0=3
        BatchNorm n 1 1 x a 0=4
        Permute only_for_vectors 1 1 a b 0=2
        TanH before 1 1 b c
        InnerProduct misfit 1 1 c d 0=2 2=60
        TanH t 1 1 d t
        BinaryOp add 1 1 t e 0=0 1=1 2=3.0
        BinaryOp div 1 1 e y 0=3 1=1 2=6.0
    """
    result = report("optimize", make_model(tmp_path / "m.param", layers), "-o", tmp_path / "out.param")
    assert [rewrite["layers"] for rewrite in result["applied"]] == [["only_for_vectors"]]

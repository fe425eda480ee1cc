"""Files as people have them: those that work, those that are refused, and that nothing in them is lost."""

import json
import struct
import subprocess
import sys

import numpy as np
import pytest
from harness import make_model, nnfold, report, write_param

TEXT = """7767517
4 4
Input in 0 1 x 0=5 1=5 2=2
Convolution conv 1 1 x a 0=4 1=3 6=72
BatchNorm bn 1 1 a b 0=4 1=1.0e-03
ReLU relu 1 1 b y 0=0.25
"""
FP16_TAG, INT8_TAG, OTHER_FP32_TAG, A_TABLE_TAG = 0x01306B47, 0x000D4B38, 0x0002C056, 7


@pytest.fixture
def model(tmp_path):
    return make_model(tmp_path / "m.param", TEXT.split("\n", 2)[2])


def optimized(model, *options):
    """The words of the new .param, and the new .bin."""
    output = model.with_name("out.param")
    nnfold("optimize", model, "-o", output, *options)
    return output.read_bytes().split(), output.with_suffix(".bin").read_bytes()


def refusal(model, *options):
    before = sorted(model.parent.iterdir())
    done = nnfold("optimize", model, "-o", model.with_name("refused.param"), *options, status=2)
    assert sorted(model.parent.iterdir()) == before
    assert done.stdout == "" and done.stderr.count("\n") == 1
    return done.stderr


def notes(model):
    return "\n".join(report("optimize", model, "-o", model.with_name("noted.param"))["notes"])


FORMS = {
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "bom": "\ufeff" + TEXT,
    "blank lines": "\n \n" + TEXT.replace("\n", "\n\n\t\n"),
    "tabs between names": TEXT.replace("Convolution conv 1 1 x a ", "Convolution\tconv\t1\t1\tx\ta\t"),
    "blanks at line ends": TEXT.replace("\n", " \t\n"),
    "no final newline": TEXT.rstrip(),
    "pairs on the next line": TEXT.replace(" 1=3", "\n 1=3"),
    "blob count too high": TEXT.replace("4 4", "4 400"),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_the_text_give_the_same_model(model, form):
    expected = optimized(model)
    model.write_bytes(FORMS[form].encode())
    assert optimized(model) == expected
    assert expected[0][:3] == [b"7767517", b"2", b"2"]
    assert notes(model) == ""


@pytest.mark.parametrize("name", ["卷积·ü".encode(), "卷积".encode("gbk"), b"a\xa0\x85b", b"n" * 255])
def test_names_keep_their_bytes(model, name):
    words, weights = optimized(model)
    model.write_bytes(TEXT.encode().replace(b"conv ", name + b" ").replace(b" y ", b" " + name + b" "))
    assert optimized(model) == ([name if word in (b"conv", b"y") else word for word in words], weights)


def test_duplicate_layer_names(model):
    expected = optimized(model)
    model.write_text(TEXT.replace(" bn ", " conv ").replace(" relu ", " conv "))
    assert optimized(model) == expected


def test_a_blob_that_is_read_twice_without_a_split_keeps_its_value(model):
    model.write_text(TEXT.replace("4 4", "5 5") + "Sigmoid also 1 1 a z\n")
    optimized(model)
    for name in ("m", "out"):
        nnfold("run", model.with_stem(name), "-o", model.with_name(name))
    for blob in ("y.npy", "z.npy"):
        before, after = (np.load(model.with_name(name) / blob) for name in ("m", "out"))
        np.testing.assert_allclose(after, before, atol=1e-6)


def test_a_low_layer_count_leaves_out_the_rest(model):
    model.write_text(TEXT.replace("4 4", "2 4"))
    words, weights = optimized(model)
    assert words == TEXT.replace("4 4", "2 2").split("BatchNorm")[0].encode().split()
    assert weights == model.with_suffix(".bin").read_bytes()[: 4 + 4 * 72]
    assert "m.param:5: left out 2 lines after the 2 counted layers, as ncnn does: BatchNorm bn" in notes(
        model
    )
    assert "m.bin: left out 64 spare bytes" in notes(model)


def test_a_low_blob_count_is_mended(model):
    expected = optimized(model)
    model.write_text(TEXT.replace("4 4", "4 1"))
    assert optimized(model) == expected
    assert "announces 1 blobs but has 4" in notes(model)


def test_spare_bytes_are_left_out(model):
    expected = optimized(model)
    with model.with_suffix(".bin").open("ab") as file:
        file.write(b"spare")
    assert optimized(model) == expected
    assert "m.bin: left out 5 spare bytes at the end" in notes(model)


LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 356\n"


@pytest.mark.parametrize(
    ("suffix", "contents", "cause", "cure"),
    [
        (".param", LFS, "Git LFS pointer", "git lfs pull"),
        (".bin", LFS, "Git LFS pointer", "git lfs pull"),
        (".param", b"\n\n<!DOCTYPE html>", "web page", "download the raw file"),
        (".param", b"7767517\n2 1\npnnx.Input in 0 1 0 #0=(1,3)f32\n", "pnnx IR", ".ncnn.param"),
        (".bin", b"PK\3\4" + bytes(400), "pnnx IR weights", ".ncnn.bin"),
        (".param", b"\x08\x07\x12\x07pytorch\x1a\x031.9:", "ONNX model", "convert it to ncnn with pnnx"),
        (".param", struct.pack("<4i", 7767517, 4, 4, 16), "binary .param.bin", "pass the text .param"),
        (".bin", struct.pack("<4i", 7767517, 4, 4, 16), "binary .param.bin", "not weights"),
        (
            ".param",
            b"2 2\nInput data 0 1 data 3 227 227\n",
            "lacks the magic number",
            "convert the model again",
        ),
        (".param", TEXT.encode("utf-16"), "UTF-16", "save it as UTF-8"),
        (".param", b'name: "AlexNet"\n', "is no ncnn .param file", "has to start with the magic number"),
        (".param", b"", "is empty", ""),
        (".param", b"7767517\n1 1\nMine only 0 0\n", "none of its layers has a blob", ""),
        (".bin", TEXT.encode(), "is a .param file", "swapped?"),
        (".bin", bytes(300), "BatchNorm 'bn'", "it is truncated, or belongs to another .param"),
        (".bin", b"", "it has 0 bytes, but Convolution 'conv'", "it is truncated"),
        (".bin", b"\1" * 2000, "from Convolution 'conv' on", "does not seem to belong to this .param"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_foreign_files_are_named(model, suffix, contents, cause, cure):
    model.with_suffix(suffix).write_bytes(contents)
    message = refusal(model)
    assert message.startswith(f"nnfold: {model.with_suffix(suffix)}:")
    assert cause in message and cure in message


def test_swapped_files(model):
    assert "are the .param and the .bin swapped?" in refusal(model.with_suffix(".bin"), "--bin", model)


def test_paths_that_are_no_files(model):
    assert "none.bin: cannot open: No such file" in refusal(model, "--bin", model.with_name("none.bin"))
    assert "is a folder, not a file" in refusal(model, "--bin", model.parent)
    assert "is a pipe or device" in refusal(model, "--bin", "/dev/zero")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("6=72", "6=70", ":4: Convolution 'conv': its sizes contradict each other"),
        ("2=2", "2=2 30=1 32=1", ":3: Input 'in': the parameter id 32 is outside 0 to 31"),
        ("1=3", "1=0", ":4: Convolution 'conv': its kernel size, stride and dilation have to be positive"),
        ("6=72", "6=72 9=3", "needs 2 values in parameter 10"),
        ("0=4 1=3", "0=4\t1=3", "parameter 0: a tab follows the value"),
        ("0=4 1=3", "0= 4 1=3", "parameter 0: a value is missing"),
        ("0=4 1=3", "0 = 4 1=3", "'0' is no id=value pair"),
        (
            "1.0e-03",
            "0.0010000000474974513",
            ":5: BatchNorm 'bn': parameter 1: '0.0010000000474974513' is longer",
        ),
        ("0.25", "-inf", "ncnn reads 1e39 as infinity"),
        ("0.25", "0.2.5", "'0.2.5' is no number"),
        ("0.25", '0.25 1="fourteen_chars"', "a quoted string of exactly 14 characters"),
        ("0.25", '0.25 1="open', "lacks its closing quote"),
        ("0.25", "0.25 1=" + "s" * 300, "the string is longer than ncnn can read"),
        ("0.25", "0.25 -23301=3,1,2", "the array announces 3 values but has 2"),
        ("relu 1 1 b", "relu 0 1", "it has 0 bottoms, but needs 1"),
        ("relu", "r" * 256, ":6: a layer name is longer than the 255 bytes"),
        ("relu", "re\0lu", ":6: the text holds a NUL byte"),
        ("relu", "relu" + " " * (16 << 20), ":6: the line exceeds the limit"),
        ("4 4", "5 5", "ends after 4 of the 5 layers"),
        (" y 0=0.25\n", "", "the file ends where a blob name should follow"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_text_that_ncnn_would_misread(model, old, new, message):
    model.write_text(TEXT.replace(old, new))
    assert message in refusal(model)


def test_a_value_of_the_wrong_kind_keeps_its_bits_and_is_reported(tmp_path):
    model = make_model(tmp_path / "m.param", "Input in 0 1 x 0=8\nClip clip 1 1 x y 0=0 1=6")
    assert optimized(model)[0][-1] == b"1=6"
    [hazard] = report("optimize", model, "-o", tmp_path / "o.param")["hazards"]
    assert "is a float spelled as an integer, so ncnn reads 6 as 8.4" in hazard


def test_parameters_keep_their_spelling(tmp_path):
    pairs = '0=+07 1=-.5 2=1e39 3=word,s 4="two words" 5=1,2, -23306=2,0,6.0 7=1.50E+0 29=-233 31=128'
    layers = f"Input in 0 1 x 0=8\nSigmoid known 1 1 x a {pairs}\nMine custom 1 1 a y {pairs}"
    optimized(make_model(tmp_path / "m.param", layers))
    assert (tmp_path / "out.param").read_text().count(f" {pairs}\n") == 2


@pytest.fixture
def custom(model):
    """The model with a custom layer in front, whose 16 bytes open the .bin."""
    layers = TEXT.replace("4 4", "5 5").replace("x 0=5 1=5 2=2", "w 0=5 1=5 2=2\nMine mine 1 1 w x 0=4")
    custom = model.with_stem("custom")
    custom.write_text(layers)
    custom.with_suffix(".bin").write_bytes(
        struct.pack("<4f", 1, 2, 3, 4) + model.with_suffix(".bin").read_bytes()
    )
    return custom


@pytest.mark.parametrize("stated", ["Mine=16", "mine=16"])
def test_custom_bytes_pass_through(model, custom, stated):
    words, weights = optimized(custom, "--custom-bytes", stated)
    assert b"Mine mine 1 1 w x 0=4" in b" ".join(words)
    assert weights == struct.pack("<4f", 1, 2, 3, 4) + optimized(model)[1]


@pytest.mark.parametrize("spare", [b"", bytes(4096)], ids=["misplaced", "spare"])
def test_bytes_that_may_be_a_custom_layers_are_never_guessed(custom, spare):
    custom.with_suffix(".bin").write_bytes(spare + custom.with_suffix(".bin").read_bytes())
    assert "the custom layers (Mine) may have weights: state them with --custom-bytes" in refusal(custom)


def test_custom_bytes_have_to_add_up(model, custom):
    """Were the rest taken for spare bytes, every later tensor would be read from the wrong place."""
    custom.with_suffix(".bin").write_bytes(bytes(16) + model.with_suffix(".bin").read_bytes())
    for stated in (8, 20):
        assert "check --custom-bytes" in refusal(custom, f"--custom-bytes=Mine={stated}")
    assert "multiples of 4" in refusal(custom, "--custom-bytes=Mine=15")


def test_custom_layers_that_are_stated_to_have_no_bytes_allow_spare_ones(model, custom):
    custom.with_suffix(".bin").write_bytes(model.with_suffix(".bin").read_bytes() + b"spare")
    assert optimized(custom, "--custom-bytes=Mine=0")[1] == optimized(model)[1]


def test_a_treated_layer_folds_and_keeps_its_type(model):
    words, weights = optimized(model)
    model.write_text(TEXT.replace("Convolution", "MyConv"))
    treated = [b"MyConv" if word == b"Convolution" else word for word in words]
    assert optimized(model, "--treat=MyConv=Convolution") == (treated, weights)
    assert "ncnn has no layer type 'Conv'" in refusal(model, "--treat=MyConv=Conv")


# Each layer's pairs, and its tensors in file order: tagged (T), int8 (I) or raw (R), with their counts.
WEIGHTED = [
    ("BatchNorm", "0=3", "R3 R3 R3 R3"),
    ("Bias", "0=3", "R3"),
    ("PReLU", "0=3", "R3"),
    ("Scale", "0=3 1=1", "R3 R3"),
    *[
        (f"{kind}{grouped}{rank}", f"0=3 1=3 5=1 6={count} 7=3", f"T{count} R3")
        for kind in ("Convolution", "Deconvolution")
        for grouped in ("", "DepthWise")
        for rank, count in (("1D", 9), ("", 27), ("3D", 81))
    ],
    ("Convolution", "0=3 1=1 6=9 8=101", "I9 R3 R1 R1"),
    ("ConvolutionDepthWise", "0=3 1=1 6=3 7=3 8=1", "I3 R3 R1"),
    ("ConvolutionDepthWise", "0=3 1=1 6=3 7=3 8=102", "I3 R1 R1 R1"),
    ("DeformableConv2D", "0=3 1=1 5=1 6=9", "T9 R3"),
    ("InnerProduct", "0=3 1=1 2=15", "T15 R3"),
    ("InnerProduct", "0=3 2=15 8=2", "I15 R3 R1"),
    ("Embed", "0=3 1=5 2=1 3=15", "T15 R3"),
    ("Embed", "0=3 1=5 3=15 18=2", "I15 R1"),
    ("Gemm", "5=1 6=1 8=3 9=5 10=4", "T15 T3"),
    ("Gemm", "4=1 6=1 7=3 8=7 9=5 10=3", "T15 T21"),
    ("Gemm", "4=1 7=3 9=5 18=2", "I15 R3"),
    ("MultiHeadAttention", "0=3 2=15 3=7 4=9", "T15 R3 T21 R3 T27 R3 T15 R5"),
    ("MultiHeadAttention", "0=3 2=9 18=2", "I9 R3 I9 R3 I9 R3 I9 R3 R3 R3 R3 R1"),
    ("RNN", "0=3 1=15", "T15 T3 T9"),
    ("GRU", "0=3 1=90 2=2", "T90 T24 T54"),
    ("LSTM", "0=3 1=140 3=7", "T140 T28 T84 T21"),
    ("LSTM", "0=3 1=60 8=2", "I60 T12 I36 R12 R12"),
    ("MemoryData", "0=3 1=5", "R15"),
    ("MemoryData", "0=3 1=1 11=3 2=5 21=0", "T45"),
    ("InstanceNorm", "0=3", "R3 R3"),
    ("LayerNorm", "0=3", "R3 R3"),
    ("GroupNorm", "0=1 1=3", "R3 R3"),
    ("RMSNorm", "0=3", "R3"),
    ("Normalize", "3=3 4=1", "R3"),
    ("Padding", "0=1 6=3", "R3"),
    ("Quantize", "0=3", "R3"),
    ("Dequantize", "0=3 1=3", "R3 R3"),
    ("Requantize", "0=3 1=1 2=3", "R3 R1 R3"),
]


def tensor_bytes(word, tag, random):
    kind, count = word[0], int(word[1:])
    values = random.uniform(0.5, 2, count)
    if kind == "R":
        return values.astype("<f4").tobytes()
    if kind == "I":
        tag, payload = INT8_TAG, random.bytes(count)
    elif tag == A_TABLE_TAG:
        payload = random.uniform(0.5, 2, 256).astype("<f4").tobytes() + random.bytes(count)
    else:
        payload = values.astype("<f2" if tag == FP16_TAG else "<f4").tobytes()
    return struct.pack("<I", tag) + payload + bytes(-len(payload) % 4)


@pytest.fixture(
    params=[0, OTHER_FP32_TAG, FP16_TAG, A_TABLE_TAG], ids=["fp32", "other-fp32", "fp16", "table"]
)
def every_layer(request, tmp_path):
    """Each layer has an input of its own, so nothing can fold. The last one shows where the .bin ends."""
    lines = []
    for i, (kind, pairs, _) in enumerate(WEIGHTED):
        if kind == "MemoryData":
            lines += [
                f"{kind} l{i} 0 1 k{i} {pairs}",
                f"Input i{i} 0 1 x{i}",
                f"MatMul m{i} 2 1 x{i} k{i} y{i}",
            ]
        else:
            count = {"DeformableConv2D": 2, "MultiHeadAttention": 3}.get(kind, 1)
            lines += [f"Input i{i}.{j} 0 1 x{i}.{j}" for j in range(count)]
            bottoms = " ".join(f"x{i}.{j}" for j in range(count))
            lines.append(f"{kind} l{i} {count} 1 {bottoms} y{i} {pairs}")
    model = write_param(tmp_path / "m.param", "\n".join([*lines, "Input in 0 1 x", "Bias last 1 1 x y 0=1"]))
    random = np.random.default_rng(1)
    tensors = [tensor_bytes(word, request.param, random) for *_, words in WEIGHTED for word in words.split()]
    model.with_suffix(".bin").write_bytes(b"".join(tensors) + struct.pack("<f", 1234.5))
    return model


def test_every_layer_with_weights_comes_out_as_it_went_in(every_layer):
    assert len({kind for kind, *_ in WEIGHTED}) == 34
    expected = every_layer.read_bytes().split(), every_layer.with_suffix(".bin").read_bytes()
    assert optimized(every_layer) == expected
    assert "spare" not in notes(every_layer)


@pytest.mark.parametrize("storage", ["keep", "fp32", "fp16"])
def test_ncnn_finds_the_last_tensor_where_it_was_written(every_layer, storage):
    pytest.importorskip("ncnn")
    optimized(every_layer, "--storage", storage)
    # In a process of its own, as ncnn may crash on a wrong file.
    script = """import ncnn, numpy
net = ncnn.Net()
net.opt.use_bf16_storage = net.opt.use_fp16_storage = False
assert net.load_param("out.param") == 0 and net.load_model("out.bin") == 0
zero, extractor = numpy.zeros((1, 1, 1), "f4"), net.create_extractor()
extractor.input("x", ncnn.Mat(zero).clone())
print(numpy.array(extractor.extract("y")[1]).item())
del extractor"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=every_layer.parent, capture_output=True, text=True
    )
    assert done.stdout == "1234.5\n", done.stderr


@pytest.mark.parametrize("dtype", ["<f4", "<f8", "<f2", "<i4", "<i8", "u1", "i1"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_npy_files_as_numpy_writes_them(tmp_path, dtype, order):
    model = make_model(tmp_path / "m.param", "Input in 0 1 x\nAbsVal abs 1 1 x y")
    values = np.arange(24).reshape(2, 3, 4)
    np.save(tmp_path / "x.npy", values.astype(dtype, order=order))
    nnfold("run", model, "-o", tmp_path, f"--input=x={tmp_path}/x.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), values)


def test_blob_names_stay_inside_the_folder(tmp_path):
    model = make_model(tmp_path / "m.param", "Input in 0 1 x 0=2\nAbsVal abs 1 1 x ../up%")
    nnfold("run", model, "-o", tmp_path / "blobs", "--json", tmp_path / "report.json")
    assert [file.name for file in (tmp_path / "blobs").iterdir()] == ["..%2Fup%25.npy"]
    assert json.loads((tmp_path / "report.json").read_text())["status"] == "ok"

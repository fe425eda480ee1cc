"""The real ncnn, in fp32."""

import multiprocessing
import zlib

import ncnn
import numpy as np


def layer_lines(param):
    """(type, name, bottoms, tops) of each counted layer."""
    lines = [line.split() for line in param.read_text().splitlines() if line.strip()]
    for words in lines[2 : 2 + int(lines[1][0])]:
        end = 4 + int(words[2])
        yield words[0], words[1], words[4:end], words[end : end + int(words[3])]


def counted_layers(param):
    return sum(kind not in ("Input", "Split", "MemoryData") for kind, *_ in layer_lines(param))


def blob_names(param):
    return [top for *_, tops in layer_lines(param) for top in tops]


def output_names(param):
    layers = list(layer_lines(param))
    read = {bottom for _, _, bottoms, _ in layers for bottom in bottoms}
    gathered = {
        b for kind, _, bottoms, tops in layers if kind == "Noop" and not read & set(tops) for b in bottoms
    }
    return [
        top
        for kind, *_, tops in layers
        for top in tops
        if top in gathered or (top not in read and kind != "MemoryData")
    ]


def random_inputs(shapes, seed=0):
    """Arrays for {blob: (w, h, c)}."""
    return {
        blob: np.random.default_rng([seed, zlib.crc32(blob.encode())])
        .uniform(-1, 1, shape[::-1])
        .astype(np.float32)
        for blob, shape in shapes.items()
    }


def run(param, inputs, blobs=None):
    """{blob: array}; by default, of the outputs."""
    with ncnn.Net() as net:
        net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
        net.opt.use_bf16_storage = net.opt.use_winograd_convolution = False
        net.opt.lightmode = False
        net.opt.num_threads = 1
        assert net.load_param(str(param)) == 0
        assert net.load_model(str(param.with_suffix(".bin"))) == 0
        with net.create_extractor() as extractor:
            for blob, array in inputs.items():
                assert extractor.input(blob, ncnn.Mat(array).clone()) == 0
            results = {}
            for blob in output_names(param) if blobs is None else blobs:
                status, mat = extractor.extract(blob)
                assert status == 0, blob
                results[blob] = np.array(mat) if not mat.empty() else np.zeros(0, np.float32)
            return results


def assert_close(expected, actual, tolerance, floor=0.0):
    """Each blob has the same shape, and is within this share of its largest value."""
    assert list(expected) == list(actual)
    for blob, wanted in expected.items():
        assert wanted.shape == actual[blob].shape, blob
        assert np.isfinite(wanted).all(), blob
        error = np.abs(wanted - actual[blob]).max(initial=0)
        assert error <= tolerance * max(np.abs(wanted).max(initial=0), floor), (
            blob,
            error,
            np.abs(wanted).max(),
        )


def same_outputs(first, second, shapes):
    inputs = random_inputs(shapes)
    assert_close(run(first, inputs), run(second, inputs, output_names(first)), 2e-3)


def in_child(function, *args):
    """Whether the function succeeds. ncnn may crash on a wrong model."""
    child = multiprocessing.get_context("fork").Process(target=function, args=args)
    child.start()
    child.join()
    return child.exitcode == 0

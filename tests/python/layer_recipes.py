"""For each layer type, a function that adds one with random parameters and inputs to a Builder."""

import math

import numpy as np
from builder import raw, tagged

RUNNABLE = {}
SHAPE_ONLY = {}  # Types that the executor lacks.


def recipe(*kinds, table=RUNNABLE):
    return lambda function: table.update(dict.fromkeys(kinds, function))


def shape_of(b, rank=None, low=2, high=7):
    return [b.between(low, high) for _ in range(rank or b.between(1, 4))]


def any_axis(b, rank):
    return b.between(-rank, rank - 1)


def activation(b):
    code = b.between(0, 6)
    values = {2: [0.2], 3: [-0.3, 0.6], 6: [0.3, 0.5]}.get(code)
    return {9: code} | ({10: values} if values else {})


POINTWISE = {
    "AbsVal": 0,
    "BNLL": 0,
    "CELU": 1,
    "DeepCopy": 0,
    "Dropout": 1,
    "ELU": 1,
    "Erf": 0,
    "HardSigmoid": 2,
    "HardSwish": 2,
    "Mish": 0,
    "Noop": 0,
    "ReLU": 1,
    "SELU": 2,
    "Shrink": 2,
    "Sigmoid": 0,
    "Softplus": 0,
    "Swish": 0,
    "TanH": 0,
    "Threshold": 1,
    "Flatten": 0,
}


@recipe(*POINTWISE)
def pointwise(b, kind):
    b.add(
        kind, [b.input(shape_of(b))], {i: b.real(0.1, 0.9) for i in range(POINTWISE[kind]) if b.chance(0.8)}
    )


@recipe("Clip", "GELU", "Exp", "Log", "Power")
def parametrised(b, kind):
    curve = {0: b.pick(-1.0, 2.0, 1.5), 1: b.real(), 2: b.real(1.5, 2)}
    b.add(
        kind,
        [b.input(shape_of(b))],
        {"Clip": {0: -0.5, 1: 0.25}, "GELU": {0: b.between(0, 1)}}.get(kind, curve),
    )


@recipe("UnaryOp")
def unary(b, kind):
    code = b.between(0, 27)
    x = b.add(
        "BinaryOp", [b.input(shape_of(b))], {0: 2, 1: 1, 2: 0.9 if code in (11, 12, 13, 26, 27) else 2.5}
    )
    b.add(kind, [b.add("BinaryOp", [x], {1: 1, 2: 4.0}) if code in (5, 6, 8, 15, 17, 25) else x], {0: code})


@recipe("BinaryOp")
def binary(b, kind):
    shape = shape_of(b)
    other = [extent if b.chance(0.7) else 1 for extent in shape[: b.between(1, len(shape))]]
    operands = [b.input(shape), b.input(b.pick(other, other, shape[-1:]))][:: b.pick(1, -1)]
    operands = [b.add(kind, [x], {1: 1, 2: 2.0}) for x in operands]
    b.add(kind, operands[:1], {0: b.between(0, 18), 1: 1, 2: 0.7})
    b.add(kind, operands, {0: b.between(0, 18)})


@recipe("Eltwise")
def eltwise(b, kind):
    shape, count = shape_of(b), b.between(2, 4)
    b.add(
        kind,
        [b.input(shape) for _ in range(count)],
        {0: b.between(0, 2)} | ({1: [b.real() for _ in range(count)]} if b.chance() else {}),
    )


@recipe("BatchNorm", "Scale", "Bias", "PReLU")
def per_channel(b, kind):
    shape = shape_of(b)
    n = 1 if kind == "PReLU" and b.chance(0.3) else shape[0]
    x = b.input(shape)
    if kind == "Scale" and b.chance(0.3):
        return b.add(kind, [x, b.input([n])], {0: -233})
    count = {"BatchNorm": 4, "Scale": b.between(1, 2)}.get(kind, 1)
    params = {0: n} | {"BatchNorm": {1: 1e-3}, "Scale": {1: count - 1}}.get(kind, {})
    b.add(kind, [x], params, [raw(b.values(n, 0.1 if i == 2 else -1)) for i in range(count)])


@recipe("LayerNorm", "RMSNorm", "GroupNorm", "InstanceNorm", "Normalize", "LRN")
def norm(b, kind):
    shape = shape_of(b, {"InstanceNorm": b.between(3, 4), "Normalize": 3, "LRN": 3}.get(kind), low=3)
    affine, groups = b.between(0, 1), b.between(1, 3)
    shape[0] *= groups
    n = shape[0]
    if kind in ("LayerNorm", "RMSNorm"):
        n = math.prod(shape[b.between(min(1, len(shape) - 1), len(shape) - 1) :])
    tensors = [raw(b.values(n))] * affine + [raw(b.values(n))] * (affine and kind != "RMSNorm")
    params = {0: groups, 1: n, 2: 1e-3, 3: affine} if kind == "GroupNorm" else {0: n, 1: 1e-3, 2: affine}
    if kind == "Normalize":
        spatial, across = b.pick((0, 1), (1, 0), (1, 1))
        params, tensors = {0: spatial, 4: across, 1: affine, 3: n, 9: b.between(0, 2)}, [raw(b.values(n))]
    if kind == "LRN":
        params, tensors = {0: affine, 1: b.pick(3, 5), 2: 0.5}, []
    b.add(kind, [b.input(shape)], params, tensors)


def window_params(b, dimensions, deconvolution):
    kernel = [b.between(1, 3) for _ in range(dimensions)]
    params = {}
    for i in range(dimensions):
        params |= {
            1 + 10 * i: kernel[i],
            2 + 10 * i: b.between(1, 2),
            3 + 10 * i: b.between(1, min(2, kernel[i])),
        }
    if b.chance(0.3):
        return params | {4: b.pick(-233, -234)} | (
            {25 if dimensions == 3 else 20: 4} if deconvolution else {}
        ), kernel
    ids = [4, 15, 14, 16, 24, 17][: 2 * dimensions]
    params |= {i: b.between(0, 1 if deconvolution else 2) for i in ids if b.chance(0.6)}
    return params | ({18: b.between(0, 1)} if deconvolution else {18: b.pick(0.0, 0.5)}), kernel


@recipe(
    *(
        f"{base}{group}{size}"
        for base in ("Convolution", "Deconvolution")
        for group in ("", "DepthWise")
        for size in ("1D", "", "3D")
    )
)
def convolution(b, kind):
    dimensions = 1 if "1D" in kind else 3 if "3D" in kind else 2
    deconvolution = kind.startswith("De")
    groups = b.between(1, 4) if "DepthWise" in kind else 1
    ins, outs = (1, 1) if groups > 1 and b.chance() else (b.between(1, 9), b.between(1, 9))
    params, kernel = window_params(b, dimensions, deconvolution)
    bias, length = b.between(0, 1), ins * math.prod(kernel)
    params |= {0: outs * groups, 5: bias, 6: outs * groups * length, 7: groups} | activation(b)
    x = b.input([ins * groups, *shape_of(b, dimensions, 5, 9)])
    if dimensions < 3 and b.chance(0.2):
        weights = b.input(
            [ins * groups, outs, *kernel[::-1]] if deconvolution else [outs * groups, ins, *kernel[::-1]]
        )
        return b.add(
            kind,
            [x, weights] + [b.input([outs * groups]) for _ in range(bias)],
            params | {28 if deconvolution else 19: 1},
        )
    b.add(kind, [x], params, [b.weights(outs * groups, length)] + [raw(b.values(outs * groups))] * bias)


@recipe("int8 Convolution", "int8 ConvolutionDepthWise", "int8 InnerProduct")
def quantised(b, kind):
    # With a multiple of 8 channels, ncnn's x86 depthwise code takes a reciprocal that is good to 12 bits.
    kind, n = kind.split()[1], b.pick(3, 7 if "DepthWise" in kind else 8)
    length = {"Convolution": 9 * n, "ConvolutionDepthWise": 9, "InnerProduct": 25 * n}[kind]
    term = b.pick(1, 2)
    params = (
        {0: n, 1: 1, 2: n * length}
        if kind == "InnerProduct"
        else {0: n, 1: 3, 4: b.between(0, 1), 5: 1, 6: n * length, 7: n}
    )
    weights = (
        tagged(b.values(n * length, -127, 127).astype(np.int8)) if b.chance(0.7) else b.weights(n, length)
    )
    scales = b.values(1 if term == 2 and kind == "ConvolutionDepthWise" else n, 100, 200)
    b.add(
        kind,
        [b.input([n, 5, 5])],
        params | {8: term} | activation(b),
        [weights, raw(b.values(n)), raw(scales), raw([140])],
    )


@recipe("DeformableConv2D")
def deformable(b, kind):
    ins, outs, w, h = shape_of(b, 4, 3)
    bottoms = [b.input([ins, h, w]), b.input([18, h, w])] + [
        b.input([9, h, w]) for _ in range(b.between(0, 1))
    ]
    b.add(
        kind,
        bottoms,
        {0: outs, 1: 3, 4: 1, 5: 1, 6: 9 * ins * outs} | activation(b),
        [b.weights(outs, 9 * ins), raw(b.values(outs))],
    )


@recipe("InnerProduct")
def inner_product(b, kind):
    shape, outs = shape_of(b), b.between(1, 20)
    length = shape[1] if len(shape) == 2 and b.chance(0.7) else math.prod(shape)
    b.add(
        kind,
        [b.input(shape)],
        {0: outs, 1: 1, 2: outs * length} | activation(b),
        [b.weights(outs, length), raw(b.values(outs))],
    )


@recipe("Gemm")
def gemm(b, kind):
    m, n, k = b.between(2, 5), b.between(6, 20), b.between(2, 20)
    flags = {i: b.between(0, 1) for i in (2, 3, 4, 5, 6, 11, 14)}
    flags[5] &= not flags[4]
    layout = b.between(-1, 4)
    c = {0: [1], 1: [m], 2: [m, 1], 3: [m, n], 4: [n]}.get(layout)
    operands = [([k, m] if flags[2] else [m, k], flags[4]), ([n, k] if flags[3] else [k, n], flags[5])] + (
        [(c, flags[6])] if c else []
    )
    bottoms = [b.input(shape) for shape, constant in operands if not constant]
    tensors = [tagged(b.values(math.prod(shape))) for shape, constant in operands if constant]
    b.add(
        kind, bottoms, flags | {0: b.real(0.5, 2), 1: b.real(0.5, 2), 7: m, 8: n, 9: k, 10: layout}, tensors
    )


@recipe("MatMul")
def matmul(b, kind):
    m, n, k, *batch = shape_of(b, 5)
    transposed = b.between(0, 1)
    left = [*(e if b.chance(0.7) else 1 for e in batch), m, k][-b.between(1, 4) :]
    right = [*batch, *([n, k] if transposed else [k, n])][-b.between(2, 4) :] if b.chance(0.8) else [k]
    b.add(kind, [b.input(left), b.input(right)], {0: transposed})


@recipe("Einsum")
def einsum(b, kind):
    equation = b.pick("ijl,kl->ijk", "ik,kj->ij", "ji->ij", "ij->i", "ijkm,ilm,ij->ijkl", "ii")
    extents = dict(zip("ijklm", shape_of(b, 5), strict=True))
    b.add(
        kind,
        [b.input([extents[c] for c in term]) for term in equation.split("->")[0].split(",")],
        {0: list(map(ord, equation))},
    )


@recipe("Pooling", "Pooling1D", "Pooling3D")
def pooling(b, kind):
    dimensions = {"Pooling1D": 1, "Pooling": 2, "Pooling3D": 3}[kind]
    params = {
        0: b.between(0, 1),
        4: int(b.chance(0.1)),
        5: b.between(0, 3),
        6: b.between(0, 1),
        7: int(b.chance(0.2)),
    }
    for i in range(dimensions):
        params |= {1 + 10 * i: 3, 2 + 10 * i: b.between(1, 2), 8 + 10 * i: b.between(1, 4)}
        params |= {3 + 10 * i: b.between(0, 1), 14 + i: b.between(0, 1)} if params[5] < 2 else {}
    b.add(kind, [b.input(shape_of(b, dimensions + 1, 4, 9))], params)


@recipe("Reduction")
def reduction(b, kind):
    shape = shape_of(b, high=4)
    axes = sorted({any_axis(b, len(shape)) for _ in range(2)})
    x = b.add("BinaryOp", [b.input(shape)], {1: 1, 2: 1.1})
    b.add(kind, [x], {0: b.between(0, 10), 1: int(b.chance(0.2)), 2: 0.5, 3: axes, 4: b.between(0, 1), 5: 1})


@recipe("Softmax", "Concat", "Slice", "Permute", "Tile", "Squeeze", "ExpandDims")
def along_axis(b, kind):
    shape = shape_of(
        b,
        b.between(1, 3) if kind == "ExpandDims" else None,
        low=1 if kind == "Squeeze" else 4,
        high=2 if kind == "Squeeze" else 7,
    )
    rank, axis = len(shape), any_axis(b, len(shape))
    bottoms = [b.input(shape)]
    if kind == "Concat":
        shape[axis] += 1
        bottoms.append(b.input(shape))
    params = {
        "Softmax": {0: axis, 1: 1},
        "Concat": {0: axis},
        "Slice": {1: axis} | b.pick({0: [1, -233, -233]}, {2: [1, -1]}),
        "Permute": {0: b.between(0, math.factorial(rank) - 1)},
        "Tile": b.pick({0: axis % rank, 1: 2}, {2: shape_of(b, b.between(1, rank), 1, 3)}),
        "Squeeze": b.pick({3: [axis]}, {i: b.between(0, 1) for i in (0, 1, 2, 11)}),
        "ExpandDims": {3: [any_axis(b, rank + 1)]},
    }[kind]
    b.add(kind, bottoms, params, tops=3 if kind == "Slice" else 1)


@recipe("Reshape")
def reshape(b, kind):
    x = b.input([2 * extent for extent in shape_of(b, high=3)])
    params = b.pick(
        {0: -1},
        {0: 0, 1: -1},
        {0: 2, 1: 0, 2: -1},
        {0: -1, 1: 2, 11: 1, 2: 0},
        {6: "-1,*(0h,2),0c"},
        {6: "//(0w,2),-1"},
    )
    b.add(kind, [x], params)


@recipe("Crop")
def crop(b, kind):
    shape = shape_of(b, low=5, high=9)
    bottoms, axis = [b.input(shape)], any_axis(b, len(shape))
    offsets = {i: b.between(0, 2) for i in (0, 1, 13)}
    forms = [
        {9: [b.pick(0, 1, -3, -233)], 10: [b.pick(-1, 0, 99, -233)], 11: [axis]},
        {19: "1", 20: "-(0w,1)", 21: "-1"},
        offsets
        | {2: 1}
        | {i: b.pick(-233, 2, 99) for i in (3, 4, 5, 14)}
        | {i: b.between(0, 1) for i in (6, 7, 8, 15)},
        offsets,
    ]
    form = b.between(0, 3)
    b.add(kind, bottoms + ([b.input([extent - 2 for extent in shape])] if form == 3 else []), forms[form])


@recipe("Padding")
def padding(b, kind):
    shape = shape_of(b, low=3)
    params = {i: b.between(0, 2) for i in (0, 1, 2, 3, 7, 8)} | {4: b.between(0, 2), 5: 0.5}
    per_channel = len(shape) == 3 and b.chance(0.3)
    b.add(
        kind,
        [b.input(shape)],
        params | ({6: shape[0], 7: 0, 8: 0} if per_channel else {}),
        [raw(b.values(shape[0]))] * per_channel,
    )


@recipe("Interp")
def interp(b, kind):
    bottoms = [b.input(shape_of(b, b.pick(1, 2, 3, 3), 4, 9))]
    size = b.pick(
        {1: 2.0, 2: 1.5},
        {1: 1.3, 2: 1.7},
        {1: 1.1, 2: 1.1},
        {3: b.between(2, 13), 4: b.between(2, 13)},
        {5: 1},
        {9: "*(0w,2),+(0h,1)"},
    )
    b.add(
        kind,
        bottoms + ([b.input(shape_of(b, 3))] if 5 in size else []),
        size | {0: b.between(1, 3), 6: b.between(0, 1)},
    )


@recipe("PixelShuffle", "Reorg", "ShuffleChannel")
def shuffle(b, kind):
    r = b.between(2, 3)
    b.add(kind, [b.input([r * r * b.between(1, 3), *shape_of(b, 2, 3, 9)])], {0: r, 1: b.between(0, 1)})


@recipe("PriorBox")
def prior_box(b, kind):
    bottoms = [b.input(shape_of(b, 3)), b.input([3, 30, 40])]
    params = {0: [3.0, 5.0], 2: [1.0, 2.0], 8: b.between(0, 1), 9: -233, 10: -233, 13: 0.5}
    if b.chance(0.3):
        return b.add(kind, bottoms[:1], params)
    b.add(
        kind,
        bottoms,
        params | {i: b.between(0, 1) for i in (7, 14, 15)} | b.pick({}, {1: [6.0, 9.0]}, {11: 4.0, 12: 5.0}),
    )


@recipe("Embed")
def embed(b, kind):
    words = b.constant(b.rng.integers(0, 12, 6).astype(np.int32).view(np.float32))
    b.add(kind, [words], {0: 5, 1: 9, 2: 1, 3: 45}, [b.weights(9, 5), raw(b.values(5))])


@recipe("RNN", "GRU", "LSTM")
def recurrent(b, kind):
    steps, width, outs = shape_of(b, 3)
    hidden = b.pick(outs, 9) if kind == "LSTM" else outs
    direction = b.between(0, 2)
    both, gates = 1 + direction // 2, {"RNN": 1, "GRU": 3, "LSTM": 4}[kind]
    rows = both * gates * hidden
    tensors = [
        b.weights(rows, width),
        tagged(b.values(both * hidden * (1 if kind == "RNN" else 4))),
        b.weights(rows, outs),
    ]
    states = [b.input([both, n]) for n in (outs, hidden)[: 1 + (kind == "LSTM")]] if b.chance() else []
    params = {0: outs, 1: rows * width, 2: direction, 3: hidden}
    b.add(
        kind,
        [b.input([steps, width]), *states],
        params,
        tensors + [b.weights(both * outs, hidden)] * (hidden != outs),
        tops=1 + len(states),
    )


@recipe("MultiHeadAttention")
def attention(b, kind):
    heads, length, width, count = b.between(1, 3), b.between(2, 9), b.between(3, 9), b.between(1, 3)
    embed, keys, masked = heads * b.between(2, 5), length if count == 1 else 6, b.between(0, 1)
    bottoms = [b.input([length, width])] + [b.input([keys, width]) for _ in range(count - 1)]
    bottoms += [b.input([heads, length, keys][b.between(0, 1) :]) for _ in range(masked)]
    tensors = [
        b.weights(rows, embed * width // rows) + raw(b.values(rows)) for rows in (embed, embed, embed, width)
    ]
    params = {0: embed, 1: heads, 2: embed * width, 3: width, 4: width, 5: masked}
    b.add(kind, bottoms, params, tensors)


@recipe("SDPA")
def sdpa(b, kind):
    groups, length, keys, width, values = shape_of(b, 5)
    masked = b.between(0, 1)
    bottoms = [
        b.input([groups * b.between(1, 2), length, width]),
        b.input([groups, keys, width]),
        b.input([groups, keys, values]),
    ]
    bottoms += [b.input([length, keys]) for _ in range(masked)]
    b.add(kind, bottoms, {5: masked, 6: b.pick(0.0, 0.3)})


@recipe("RotaryEmbed")
def rotary(b, kind):
    heads, length, half = shape_of(b, 3)
    b.add(
        kind,
        [b.input([heads, length, 2 * half]), b.input([length, half]), b.input([length, half])],
        {0: b.between(0, 1)},
    )


@recipe(
    "CumulativeSum",
    "Diag",
    "Flip",
    "Fold",
    "GLU",
    "InverseSpectrogram",
    "MVN",
    "Spectrogram",
    "StatisticsPooling",
    "Unfold",
    table=SHAPE_ONLY,
)
def unary_shapes(b, kind):
    shape, params = {
        "Diag": (shape_of(b, b.between(1, 2), low=3), {0: b.between(-2, 2)}),
        "Fold": ([18, 12], {1: 3, 20: 6, 21: 5}),
        "GLU": ([2 * e for e in shape_of(b, 3)], {0: any_axis(b, 3)}),
        "InverseSpectrogram": ([9, 5, 2], {0: 16, 1: b.between(0, 2), 5: b.between(0, 1)}),
        "Spectrogram": (
            [b.between(40, 60)],
            {0: b.pick(15, 16), 1: b.between(0, 2), 5: b.between(0, 1), 8: b.between(0, 1)},
        ),
        "StatisticsPooling": (shape_of(b, 3), {0: b.between(0, 1)}),
        "Unfold": (shape_of(b, 3, low=5), {1: 3, 11: 2, 3: b.between(1, 2), 4: b.between(0, 1)}),
    }.get(kind, (shape_of(b, 3), {}))
    b.add(kind, [b.input(shape)], params)


@recipe("CopyTo", "GridSample", "ROIAlign", "ROIPooling", "PSROIPooling", table=SHAPE_ONLY)
def binary_shapes(b, kind):
    x, fused = b.input([8, 6, 7]), b.between(0, 1)
    if kind in ("CopyTo", "GridSample"):
        return b.add(kind, [x, b.input([2, 4, 5] if fused else [4, 5, 2])], {3: fused})
    b.add(
        kind,
        [x, b.constant(np.float32([0, 0, 4, 4]))],
        {0: 2, 1: 2, 2: 1.0} | ({3: 2} if kind == "PSROIPooling" else {}),
    )

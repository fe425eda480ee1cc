"""Seeded random graphs of layers that fold, and of layers that nearly do."""

import math
from dataclasses import dataclass

import numpy as np
from builder import Builder, raw, tagged

ADD, SUB, MUL, DIV, MAX, RSUB, RDIV = 0, 1, 2, 3, 4, 7, 8


@dataclass
class Value:
    blob: str
    shape: list  # Outermost first, at the declared input size.


class RandomGraph(Builder):
    """Each step takes a Value and returns one, or None if it does not apply to that shape."""

    def __init__(self, seed):
        super().__init__(seed)
        self.one_size = False  # Whether some layer takes only the declared extents.
        rank = self.pick(3, 3, 3, 3, 3, 2, 2, 1, 4)
        shape = [self.between(2, 5), *(self.between(4, 7) for _ in range(rank - 1))]
        x = Value(self.input(shape, declared=self.chance(0.75)), shape)
        steps = [step for weight, step in STEPS for _ in range(weight)]
        for _ in range(self.between(3, 12)):
            x = self.pick(*steps)(self, x) or x
            if self.chance(0.04):
                self.add("TanH", [x.blob])
        if len(self.layers) == 1:
            self.add("TanH", [x.blob])

    def larger_shapes(self):
        (blob, shape), *_ = self.shapes.items()
        return (
            None
            if self.one_size or len(shape) == 1
            else {blob: (*(e + 3 - i for i, e in enumerate(shape[:-1])), shape[-1])}
        )

    def gains(self, count):
        signs = 1 if self.chance(0.7) else self.rng.choice([-1, 1], count)
        return (self.values(count, 0.5, 1.5) * signs).astype(np.float32)

    def then(self, x, kind, params=None, tensors=(), shape=None):
        return Value(self.add(kind, [x.blob], params, tensors), shape or x.shape)

    def scalar(self, x, code, value):
        return self.then(x, "BinaryOp", {0: code, 1: 1, 2: value})

    def fused(self):
        return self.pick({}, {}, {}, {}, {}, {9: 1}, {9: 2, 10: [0.1]}, {9: 3, 10: [-0.5, 1.0]}, {9: 4})

    def convolution(self, x, outputs=None, kernel=None, same=False):
        dimensions = len(x.shape) - 1
        if dimensions == 0:
            return self.inner_product(x)
        deconvolution = not same and self.chance(0.25) and max(x.shape[1:]) < 10
        groups = x.shape[0] if outputs in (None, x.shape[0]) and self.chance(0.25) else 1
        outputs = outputs or groups * self.between(1, 2) if groups > 1 else outputs or self.between(2, 6)
        kernel = kernel or self.pick(1, min(2, *x.shape[1:]), min(3, *x.shape[1:]))
        stride, pad = (
            (1, kernel // 2)
            if same
            else (self.between(1, min(kernel, 2)), self.pick(0, 0, (kernel - 1) // 2, -233))
        )
        pad = 0 if deconvolution else pad
        length, bias = x.shape[0] // groups * kernel**dimensions, self.between(0, 1)
        params = {0: outputs, 1: kernel, 3: stride, 4: pad, 5: bias, 6: outputs * length} | (
            {7: groups} if groups > 1 else {}
        )
        params |= self.fused() | ({18: 0.5} if pad and self.chance(0.15) else {})
        kind = (
            ("Deconvolution" if deconvolution else "Convolution")
            + "DepthWise" * (groups > 1)
            + ("1D", "", "3D")[dimensions - 1]
        )
        extents = [
            (e - 1) * stride + kernel
            if deconvolution
            else -(-e // stride)
            if pad < 0
            else (e + 2 * pad - kernel) // stride + 1
            for e in x.shape[1:]
        ]
        return self.then(
            x,
            kind,
            params,
            [self.weights(outputs, length)] + [raw(self.values(outputs))] * bias,
            [outputs, *extents],
        )

    def inner_product(self, x):
        self.one_size |= len(x.shape) > 1
        by_rows = len(x.shape) == 2 and (self.chance(0.8) or x.shape[0] == 1)
        outputs, length = self.between(2, 6), x.shape[1] if by_rows else math.prod(x.shape)
        tensors = [self.weights(outputs, length), raw(self.values(outputs))]
        if len(x.shape) == 1 and self.chance(0.4):
            return self.then(
                x, "Convolution", {0: outputs, 1: 1, 5: 1, 6: outputs * length}, tensors, [outputs]
            )
        return self.then(
            x,
            "InnerProduct",
            {0: outputs, 1: 1, 2: outputs * length} | self.fused(),
            tensors,
            x.shape[:by_rows] + [outputs],
        )

    def gemm(self, x):
        if len(x.shape) != 2:
            return None
        self.one_size = True
        constant_a, transposed, flip_input, flip_output = (self.between(0, 1) for _ in range(4))
        other, k = x.shape[:: -1 if flip_input != constant_a else 1]
        outputs, layout = self.between(2, 6), self.between(-1, 4)
        m, n = (outputs, other) if constant_a else (other, outputs)
        flags = {2: transposed, 3: flip_input, 4: 1} if constant_a else {2: flip_input, 3: transposed, 5: 1}
        params = flags | {
            0: self.pick(1.0, 0.5),
            1: self.pick(1.0, 2.0),
            6: 1,
            7: m,
            8: n,
            9: k,
            10: layout,
            14: flip_output,
        }
        bias = [tagged(self.values([1, m, m, m * n, n][layout]))] if layout >= 0 else []
        return self.then(
            x, "Gemm", params, [self.weights(outputs, k), *bias], [n, m] if flip_output else [m, n]
        )

    def per_channel(self, x):
        n = x.shape[0]
        gain, shift = self.gains(n), self.values(n) * self.pick(1, 1, 0) - self.pick(0, 0, 1)
        kind = self.pick("BatchNorm", "BatchNorm", "Scale", "Bias")
        tensors = {
            "BatchNorm": [gain, self.values(n, 0, 0.1), self.values(n, 0.5, 2), shift],
            "Scale": [gain, shift],
            "Bias": [shift],
        }[kind]
        return self.then(
            x, kind, {0: n} | {"BatchNorm": {1: 1e-3}, "Scale": {1: 1}, "Bias": {}}[kind], map(raw, tensors)
        )

    def uniform(self, x):
        value = float(self.gains(1)[0])
        if self.chance(0.7):
            return self.scalar(x, self.pick(ADD, SUB, MUL, MUL, DIV, RSUB, MAX), value)
        return self.then(
            x, *self.pick(("Dropout", {0: value}), ("Power", {1: value, 2: 0.25}), ("UnaryOp", {0: 1}))
        )

    def with_constant(self, x):
        rank = len(x.shape)
        along_w = [[x.shape[-1]], [1] * (rank - 1) + x.shape[-1:]]
        shape = self.pick(
            [1], [x.shape[0]], [x.shape[0]], x.shape[:1] + [1] * (rank - 1), [1] * min(rank + 1, 4), *along_w
        )
        self.one_size |= rank > 1 and shape in along_w
        constant = self.constant(self.gains(math.prod(shape)).reshape(shape))
        if self.chance(0.2):
            constant = self.add(
                *self.pick(
                    ("UnaryOp", [constant], {0: 7}),
                    ("Sigmoid", [constant]),
                    ("BinaryOp", [constant, constant], {0: MUL}),
                )
            )
        if len(shape) == 1 and shape[0] == x.shape[0] and rank == 3 and self.chance(0.3):
            constant = self.add("Reshape", [constant], {0: 1, 1: 1, 2: shape[0]})
        for _ in range(self.pick(1, 1, 2)):
            code = self.pick(ADD, SUB, MUL, DIV, RSUB, RDIV)
            operands = (
                [constant, x.blob]
                if code == RDIV or (code != DIV and self.chance(0.3))
                else [x.blob, constant]
            )
            x = Value(
                self.add("BinaryOp", operands, {0: code}),
                x.shape + [1] * (len(shape) - len(x.shape))
                if rank > 1 or shape[0] == x.shape[0]
                else [1] * (len(shape) - len(x.shape)) + x.shape,
            )
        return x

    def activation(self, x):
        if self.chance(0.2):
            slopes = self.pick(1, x.shape[0])
            return self.then(x, "PReLU", {0: slopes}, [raw(self.values(slopes))])
        choices = [("ReLU", {})] * 4 + [
            ("ReLU", {0: self.pick(0.1, -0.3)}),
            ("Clip", {0: self.pick(0.0, -1.0, 0.2), 1: self.pick(1.0, 6.0)}),
        ] * 2
        return self.then(
            x,
            *self.pick(
                *choices, *((kind, {}) for kind in ("Sigmoid", "Mish", "HardSwish", "HardSigmoid", "TanH"))
            ),
        )

    def identity(self, x):
        return self.then(
            x,
            *self.pick(
                ("Dropout", {}),
                ("Noop", {}),
                ("Split", {}),
                ("Permute", {}),
                ("BinaryOp", {0: MUL, 1: 1, 2: 1.0}),
            ),
        )

    def spelled_out(self, x):
        gate = (
            self.then(x, self.pick("Sigmoid", "HardSigmoid"))
            if self.chance(0.4)
            else self.then(self.scalar(x, ADD, 3.0), "Clip", {0: self.pick(0.0, 0.0, 1.0), 1: 6.0})
        )
        if self.chance(0.4):
            gate = self.scalar(gate, DIV, self.pick(6.0, 6.0, 5.0))
        if self.chance(0.2):
            return gate
        product = Value(
            self.add(
                *self.pick(("BinaryOp", [x.blob, gate.blob], {0: MUL}), ("Eltwise", [gate.blob, x.blob]))
            ),
            x.shape,
        )
        return self.scalar(product, DIV, 6.0) if self.chance() else product

    def pooling(self, x):
        if len(x.shape) != 3:
            return None
        if self.chance(0.2):
            return self.then(x, "Pooling", {0: self.between(0, 1), 4: 1}, shape=x.shape[:1])
        kernel = self.between(1, min(3, *x.shape[1:]))
        stride, mode = self.between(1, min(kernel, 2)), self.between(0, 3)
        pad = self.between(0, (kernel - 1) // 2) * (mode < 2)
        extents = [
            -(-e // stride) if mode > 1 else (e + 2 * pad - kernel + (stride - 1) * (mode == 0)) // stride + 1
            for e in x.shape[1:]
        ]
        return self.then(
            x,
            "Pooling",
            {0: self.between(0, 1), 1: kernel, 2: stride, 3: pad, 5: mode, 6: self.between(0, 1)},
            shape=x.shape[:1] + extents,
        )

    def around(self, x):
        """A layer that others may move through, with one that can take them on one side."""
        steps = [
            self.convolution,
            self.pick(self.pooling, self.pooling, self.interp, self.reshapes, self.activation),
            self.pick(self.per_channel, self.uniform, self.activation),
        ]
        for step in steps[:: self.pick(1, -1)]:
            x = step(x) or x
        return x

    def means(self, x):
        if len(x.shape) != 3:
            return None
        keep = self.between(0, 1)
        for axes in self.pick([[2], [1]], [[1], [1 + keep]], [[1, 2]]):
            shape = [1 if i in axes else e for i, e in enumerate(x.shape) if keep or i not in axes]
            x = self.then(x, "Reduction", {0: 3, 1: 0, 3: axes, 4: keep, 5: 1}, shape=shape)
        return x

    def interp(self, x):
        if len(x.shape) != 3 or not 4 <= min(x.shape[1:]) <= max(x.shape[1:]) < 10:
            return None
        return self.then(
            x,
            "Interp",
            {0: self.between(1, 3), 1: 2.0, 2: 2.0},
            shape=x.shape[:1] + [2 * e for e in x.shape[1:]],
        )

    def padding(self, x):
        if len(x.shape) != 3 or min(x.shape[1:]) < 2:
            return None
        top, bottom, left, right = (self.between(0, 1) for _ in range(4))
        params = {0: top, 1: bottom, 2: left, 3: right} | self.pick({}, {}, {}, {4: 2}, {5: 0.5})
        padded = self.then(
            x, "Padding", params, shape=[x.shape[0], x.shape[1] + top + bottom, x.shape[2] + left + right]
        )
        return self.pick(self.convolution, self.convolution, self.pooling)(padded)

    def norm(self, x):
        n = x.shape[0]
        if len(x.shape) == 3 and x.shape[1] * x.shape[2] > 3:
            kind, params = self.pick(("InstanceNorm", {0: n, 1: 0.1}), ("GroupNorm", {1: n, 2: 0.1}))
        elif len(x.shape) == 2 and x.shape[1] > 2:
            n, self.one_size = x.shape[1], True
            kind, params = self.pick("LayerNorm", "RMSNorm"), {0: n, 1: 0.1}
        else:
            return None
        y = self.then(x, kind, params, [raw(self.gains(n)), raw(self.values(n))][: 1 + (kind != "RMSNorm")])
        return self.pick(self.inner_product, self.gemm)(y) if len(x.shape) == 2 and self.chance() else y

    def reshapes(self, x):
        for _ in range(self.between(1, 3)):
            rank, count = len(x.shape), math.prod(x.shape)
            choices = [
                ("Flatten", {}, [count]),
                ("Reshape", {0: -1, 1: x.shape[0]}, [x.shape[0], count // x.shape[0]]),
            ]
            if rank < 4:
                choices.append(("ExpandDims", {3: [rank]}, x.shape + [1]))
            if rank > 1:
                choices += [("Permute", {0: 1}, x.shape[:-2] + x.shape[:-3:-1])] * 2
                choices.append(("Squeeze", {3: [-1]}, x.shape[: rank - (x.shape[-1] == 1)]))
            kind, params, shape = self.pick(*choices)
            self.one_size |= kind != "ExpandDims" and (kind != "Permute" or rank == 2)
            x = self.then(x, kind, params, shape=shape)
        return x

    def branch(self, x, outputs):
        if outputs == x.shape[0] and self.chance(0.4):
            return self.pick(self.per_channel, self.uniform, self.activation, lambda same: same)(x)
        y = self.convolution(x, outputs, self.pick(1, 3), same=True)
        return self.per_channel(y) if self.chance(0.4) else y

    def branches(self, x):
        if len(x.shape) < 2:
            return None
        if self.chance(0.4):
            parts = [self.branch(x, self.pick(x.shape[0], 2, 3)) for _ in range(self.between(2, 3))]
            return Value(
                self.add("Concat", [part.blob for part in parts]),
                [sum(part.shape[0] for part in parts), *x.shape[1:]],
            )
        outputs = self.pick(x.shape[0], x.shape[0], 3)
        parts = [self.branch(x, outputs).blob for _ in range(self.between(2, 3))]
        if len(parts) == 2 and self.chance(0.7):
            return Value(
                self.add("BinaryOp", parts, {0: self.pick(ADD, ADD, SUB, RSUB)}), [outputs, *x.shape[1:]]
            )
        return Value(
            self.add("Eltwise", parts, {0: 1} | self.pick({}, {1: [0.5, -1.5, 1.0][: len(parts)]})),
            [outputs, *x.shape[1:]],
        )

    def gate(self, x):
        """Squeeze and excitation. A gate of shape (c, 1) broadcasts by rules of its own."""
        if len(x.shape) != 3:
            return None
        x = self.convolution(x)
        pooled = self.add("Sigmoid", [self.add("Pooling", [x.blob], {0: 1, 4: 1})])
        channels = x.shape[0]
        gate = self.add("Reshape", [pooled], self.pick({0: 1, 1: 1, 2: channels}, {0: 1, 1: channels}))
        operands = self.pick([x.blob, gate], [gate, x.blob])
        return Value(self.add("BinaryOp", operands, {0: self.pick(MUL, SUB)}), x.shape)

    def twins(self, x):
        first = self.pick(self.convolution, self.per_channel, self.activation)(x)
        kind, bottoms, _, params, weights = self.layers[-1]
        second = self.add(kind, bottoms, params, [weights])
        return Value(self.add("BinaryOp", [self.add("TanH", [first.blob]), second], {0: MAX}), first.shape)


STEPS = [
    (8, RandomGraph.convolution),
    (2, RandomGraph.inner_product),
    (4, RandomGraph.gemm),
    (6, RandomGraph.per_channel),
    (4, RandomGraph.uniform),
    (4, RandomGraph.with_constant),
    (7, RandomGraph.activation),
    (2, RandomGraph.identity),
    (2, RandomGraph.spelled_out),
    (3, RandomGraph.pooling),
    (5, RandomGraph.around),
    (1, RandomGraph.means),
    (1, RandomGraph.interp),
    (2, RandomGraph.padding),
    (2, RandomGraph.norm),
    (2, RandomGraph.reshapes),
    (4, RandomGraph.branches),
    (1, RandomGraph.gate),
    (1, RandomGraph.twins),
]

"""Builds ncnn models in Python, with weights that do not come from nnfold."""

import numpy as np
from harness import write_param

FP16_TAG = 0x01306B47
INT8_TAG = 0x000D4B38


def spell(key, value):
    if isinstance(value, list):
        return f"{-23300 - key}=" + ",".join([str(len(value)), *(spell(0, v)[2:] for v in value)])
    return (
        f"{key}={value:.8e}"
        if isinstance(value, float)
        else f'{key}="{value}"'
        if isinstance(value, str)
        else f"{key}={value}"
    )


def declaration(shape):
    """The parameters of an Input or MemoryData of this shape, outermost axis first."""
    ids = {1: [0], 2: [1, 0], 3: [2, 1, 0], 4: [2, 11, 1, 0]}[len(shape)]
    return dict(zip(ids, map(int, shape), strict=True))


def raw(values):
    return np.asarray(values, np.float32).tobytes()


def tagged(values):
    values = np.asarray(values)
    tag = {"float16": FP16_TAG, "int8": INT8_TAG}.get(values.dtype.name, 0)
    payload = values.tobytes() if tag else raw(values)
    return np.uint32(tag).tobytes() + payload + bytes(-len(payload) % 4)


class Builder:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.layers = []
        self.shapes = {}  # Of the inputs, innermost axis first.

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def chance(self, probability=0.5):
        return bool(self.rng.random() < probability)

    def values(self, count, low=-1.0, high=1.0):
        return self.rng.uniform(low, high, count).astype(np.float32)

    def real(self, low=-1.0, high=1.0):
        return float(self.values(1, low, high)[0])

    def weights(self, outputs, length):
        return tagged(self.values(outputs * length) * np.sqrt(3 / length))

    def add(self, kind, bottoms, params=None, tensors=(), tops=1):
        names = [f"b{len(self.layers)}" + (f"_{i}" if i else "") for i in range(tops)]
        self.layers.append((kind, list(bottoms), names, params or {}, b"".join(tensors)))
        return names[0] if tops == 1 else names

    def input(self, shape, declared=True):
        blob = self.add("Input", [], declaration(shape) if declared else {})
        self.shapes[blob] = tuple(shape[::-1])
        return blob

    def constant(self, values):
        return self.add("MemoryData", [], declaration(values.shape), [raw(values)])

    def save(self, path):
        """Adds a Split wherever a blob is read twice."""
        readers = [bottom for _, bottoms, *_ in self.layers for bottom in bottoms]
        copies, lines = {}, []
        for kind, bottoms, tops, params, _ in self.layers:
            own = [copies[bottom].pop() if bottom in copies else bottom for bottom in bottoms]
            lines.append(
                [
                    kind,
                    f"l{len(lines)}",
                    len(own),
                    len(tops),
                    *own,
                    *tops,
                    *(spell(*p) for p in params.items()),
                ]
            )
            for top in (top for top in tops if readers.count(top) > 1):
                copies[top] = [f"{top}_s{i}" for i in range(readers.count(top))]
                lines.append(["Split", f"l{len(lines)}", 1, len(copies[top]), top, *copies[top]])
        path.with_suffix(".bin").write_bytes(b"".join(layer[4] for layer in self.layers))
        return write_param(path, "\n".join(" ".join(map(str, line)) for line in lines))

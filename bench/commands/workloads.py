"""The graphs that whole commands are timed on."""

from collections.abc import Callable
from pathlib import Path


class Graph:
    """A chain of layers; `top` is the blob that the next one reads."""

    def __init__(self, shape: str, channels: int) -> None:
        self.lines = [f"Input input 0 1 in {shape}"]
        self.top = "in"
        self.channels = channels

    def add(self, kind: str, params: str = "", other: str = "") -> "Graph":
        bottoms = [] if kind == "MemoryData" else [self.top, *other.split()]
        self.top = f"{kind.lower()}{len(self.lines)}"
        self.lines.append(" ".join([kind, self.top, str(len(bottoms)), "1", *bottoms, self.top, params]))
        return self

    def split(self) -> str:
        """Returns the second copy."""
        name = f"split{len(self.lines)}"
        self.lines.append(f"Split {name} 1 2 {self.top} {name}_0 {name}_1")
        self.top = f"{name}_0"
        return f"{name}_1"

    def window(
        self, kind: str, outputs: int, kernel: int, stride: int = 1, groups: int = 1, bias: int = 1
    ) -> "Graph":
        size = outputs * self.channels // groups * kernel * kernel
        self.channels = outputs
        params = f"0={outputs} 1={kernel} 3={stride} 4={(kernel - 1) // 2} 5={bias} 6={size}"
        return self.add(kind, params) if groups == 1 else self.add(f"{kind}DepthWise", f"{params} 7={groups}")

    def dense(self, outputs: int, cells: int = 1) -> "Graph":
        size, self.channels = outputs * self.channels * cells, outputs
        return self.add("InnerProduct", f"0={outputs} 1=1 2={size}")

    def norm(self) -> "Graph":
        return self.add("BatchNorm", f"0={self.channels} 1=1.00000000e-05")

    def with_constant(self, operation: int) -> "Graph":
        data = self.top
        constant, self.top = self.add("MemoryData", f"0={self.channels}").top, data
        return self.add("BinaryOp", f"0={operation}", constant)

    def write(self, path: Path) -> None:
        blobs = sum(int(line.split()[3]) for line in self.lines)
        path.write_text("\n".join(["7767517", f"{len(self.lines)} {blobs}", *self.lines, ""]))


def fc_head(width: int = 4096, channels: int = 512, folds: bool = True) -> Graph:
    graph = Graph(f"0=7 1=7 2={channels}", channels)
    for cells in (49, 1):
        graph.dense(width, cells)
        if folds:
            graph.norm().add("ReLU")
    return graph.dense(1000)


def deconv_stack(groups: int = 1) -> Graph:
    graph = Graph("0=4 1=4 2=2048", 2048)
    for outputs in (2048, 1024, 512, 256):
        graph.window("Deconvolution", outputs, 4, 2, groups).norm().with_constant(2).add("ReLU")
    return graph


def resnet50(shape: str = "0=224 1=224 2=3") -> Graph:
    graph = Graph(shape, 3)

    def unit(outputs: int, kernel: int, stride: int = 1) -> Graph:
        return (
            graph.window("Convolution", outputs, kernel, stride, bias=0)
            .norm()
            .add("Scale", f"0={outputs} 1=1")
        )

    unit(64, 7, 2).add("ReLU").add("Pooling", "0=0 1=3 2=2")
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            shortcut, inputs = graph.split(), graph.channels
            unit(width, 1, stride).add("ReLU")
            unit(width, 3).add("ReLU")
            main = unit(4 * width, 1).top
            graph.top, graph.channels = shortcut, inputs
            if block == 0:
                unit(4 * width, 1, stride)
            graph.add("Eltwise", "0=1", main).add("ReLU")
    return graph.add("Pooling", "0=1 4=1").dense(1000)


def mobilenet() -> Graph:
    graph = Graph("0=224 1=224 2=3", 3).window("Convolution", 32, 3, 2).norm().add("ReLU")
    for outputs, stride in [
        (64, 1),
        (128, 2),
        (128, 1),
        (256, 2),
        (256, 1),
        (512, 2),
        *[(512, 1)] * 5,
        (1024, 2),
        (1024, 1),
    ]:
        graph.window("Convolution", graph.channels, 3, stride, graph.channels).norm().add("ReLU")
        graph.window("Convolution", outputs, 1).norm().add("ReLU")
    return graph.add("Pooling", "0=1 4=1").dense(1000)


def many_layers(units: int = 4000) -> Graph:
    graph = Graph("0=4 1=4 2=8", 8)
    for _ in range(units):
        graph.window("Convolution", 8, 1).norm().with_constant(0).add("TanH")
    return graph


def short_rows() -> Graph:
    return Graph("0=3 1=3 2=400000", 400000).window("Convolution", 400000, 3, 1, 400000).norm().add("ReLU")


# The five that the headline figure is the geometric mean of.
HEADLINE: dict[str, Callable[[], Graph]] = {
    "fc-head": fc_head,
    "deconv-stack": deconv_stack,
    "resnet50": resnet50,
    "mobilenet": mobilenet,
    "many-layers": many_layers,
}
# Those with "fp16" in their name are stored that way.
UNUSUAL: dict[str, Callable[[], Graph]] = {
    "odd-widths": lambda: fc_head(3001, 333),
    "grouped-deconv": lambda: deconv_stack(4),
    "fp16-input": fc_head,
    "short-rows": short_rows,
    "nothing-to-fold": lambda: fc_head(folds=False),
    "no-input-shape": lambda: resnet50(""),
}
# Ten times the weights of fc-head, and ten times the layers of many-layers.
LARGE: dict[str, Callable[[], Graph]] = {
    "fc-head-5gb": lambda: fc_head(24576),
    "many-layers-200k": lambda: many_layers(40000),
}

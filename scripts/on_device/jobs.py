"""What is pushed, run and fetched for test, bench, optimize and verify."""

from dataclasses import dataclass
from pathlib import Path

from .workspace import Workspace


@dataclass
class Model:
    param: Path
    weights: Path

    def push(self, space: Workspace) -> list[str]:
        return [space.push(self.param), f"--bin={space.push(self.weights)}"]


@dataclass
class Request:
    models: list[Model]
    inputs: list[tuple[str, Path]]
    options: list[str]  # For the program on the device.
    results: Path

    def push_inputs(self, space: Workspace) -> list[str]:
        return [f"--input={blob}={space.push(file)}" for blob, file in self.inputs]

    def fetch(self, space: Workspace, *names: str) -> list[Path]:
        return space.fetch({name: self.results / name for name in names})

    def folded_model(self) -> Model:
        stem = self.models[0].param.name.removesuffix(".param")
        return Model(self.results / f"{stem}.param", self.results / f"{stem}.bin")


def test(space: Workspace, request: Request) -> int:
    status = space.run("nnfold_tests", "--gtest_output=json:results/test.json", *request.options)
    request.fetch(space, "test.json")
    return status


def bench(space: Workspace, request: Request) -> int:
    status = space.run("nnfold_bench", "--benchmark_out=results/bench.json", *request.options)
    request.fetch(space, "bench.json")
    return status


def optimize(space: Workspace, request: Request) -> int:
    arguments = [*request.models[0].push(space), "-o", "results/out.param", "--json=results/optimize.json"]
    status = space.run("nnfold", "optimize", *arguments, *request.options)
    folded = request.folded_model()
    model = {"out.bin": folded.weights, "out.param": folded.param} if status == 0 else {}
    space.fetch(model | {"optimize.json": request.results / "optimize.json"})
    return status


def verify(space: Workspace, request: Request) -> int:
    (a, a_bin), (b, b_bin) = (model.push(space) for model in request.models)
    arguments = [a, b, a_bin, b_bin, *request.push_inputs(space), "--json=results/verify.json"]
    status = space.run("nnfold", "verify", *arguments, *request.options)
    request.fetch(space, "verify.json")
    return status

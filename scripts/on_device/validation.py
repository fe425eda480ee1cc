"""The job validate: both models run in ncnn, and nnfold's executor judges their blobs."""

import argparse
import json
from typing import Any

from .failure import Failure, Status
from .jobs import Request
from .workspace import Workspace

Report = dict[str, Any]
VERDICTS = {Status.OK: "ok", Status.DIFFER: "differ", Status.UNCHECKED: "unchecked"}


def split_options(options: list[str]) -> tuple[list[str], list[str], list[str]]:
    """Into those for making the inputs, for the runner, and for judging."""
    parser = argparse.ArgumentParser(prog="device validate", allow_abbrev=False)
    parser.add_argument("--precision", choices=["fp32", "fp16"], default="fp32")
    parser.add_argument("--vulkan", action="store_true")
    for name in ("--threads", "--runs", "--tolerance"):
        parser.add_argument(name)
    known, for_inputs = parser.parse_known_args(options)

    def given(*names: str) -> list[str]:
        return [f"--{name}={getattr(known, name)}" for name in names if getattr(known, name) is not None]

    for_runner = given("precision", "threads", "runs") + ["--vulkan"] * known.vulkan
    return for_inputs, for_runner, given("precision", "tolerance")


def step(space: Workspace, request: Request, name: str, program: str, *arguments: str) -> Report:
    """Runs a program and returns its report. A difference is no reason to stop."""
    start = len(space.log)
    status = space.run(program, *arguments, f"--json=results/{name}.json", echo=False)
    files = request.fetch(space, f"{name}.json")
    if status not in (Status.OK, Status.DIFFER) or not files:
        message = f"{program} ended with status {status} in the step {name}:\n{space.log[start:].strip()}"
        raise Failure(status if status > Status.DIFFER else Status.DEVICE_ERROR, message)
    report: Report = json.loads(files[0].read_text(encoding="utf-8"))
    return report


def output_errors(names: list[str], check: Report) -> list[Report]:
    """An output that nnfold cannot compute, or that ncnn left empty, has agrees = None."""
    compared = {blob["blob"]: blob for blob in check["blobs"]}
    return [compared.get(name, {"blob": name, "agrees": None, "error": None}) for name in names]


def summarise(name: str, timing: Report, own_check: Report, outputs: list[Report]) -> Report:
    return {
        "model": name,
        "latency_ms": timing["latency_ms"],
        "blobs_compared": len(own_check["blobs"]),
        "first_departure": next((blob for blob in own_check["blobs"] if not blob["agrees"]), None),
        "outputs": outputs,
        "notes": timing["notes"] + own_check["notes"],
    }


def verdict(sides: list[Report]) -> Status:
    agreements = [output["agrees"] for side in sides for output in side["outputs"]]
    if False in agreements or any(side["first_departure"] for side in sides):
        return Status.DIFFER
    return Status.UNCHECKED if None in agreements or not agreements else Status.OK


def error_text(blob: Report) -> str:
    if blob["agrees"] is None:
        return "not compared"
    # JSON has null for infinity.
    return "is not finite, or has another shape" if blob["error"] is None else f"error {blob['error']:.2g}"


def as_text(report: Report) -> str:
    machine = report["machine"]
    lines = [
        f"ncnn {report['ncnn']}, {report['precision']} on {report['backend']}, {machine['threads']} threads; "
        f"errors are shares of a blob's largest value, tolerance {report['tolerance']:g}"
    ]
    for side in report["models"]:
        first, latency = side["first_departure"], side["latency_ms"]
        lines += [
            side["model"],
            f"  latency  {latency['median']:.3g} ms, the median of {latency['runs']}"
            + " (emulated, so it says nothing of a device)" * machine["emulated"],
            f"  blobs    first to depart: '{first['blob']}' of layer '{first['layer']}', {error_text(first)}"
            if first
            else f"  blobs    all {side['blobs_compared']} agree with the reference",
            *(f"  output   '{output['blob']}' {error_text(output)}" for output in side["outputs"]),
            *(f"  note     {note}" for note in side["notes"]),
        ]
    return "\n".join([*lines, f"validate: {report['status']}"])


def validate(space: Workspace, request: Request) -> int:
    for_inputs, for_runner, for_judging = split_options(request.options)
    a, b = (model.push(space) for model in request.models)
    inputs = [*request.push_inputs(space), *for_inputs]
    step(space, request, "reference", "nnfold", "run", *a, "-o", "inputs", "--all", *inputs)

    def judge(name: str, model: list[str]) -> Report:
        return step(space, request, name, "nnfold", "verify", *model, "--against=blobs", *for_judging)

    sides: list[Report] = []
    outputs: list[str] = []
    for name, model, source in zip("ab", (a, b), request.models, strict=True):
        arguments = [*model, "--inputs=inputs", "-o", "blobs", *for_runner]
        timing = step(space, request, f"ncnn-{name}", "nnfold_runner", *arguments)
        own_check = judge(f"blobs-{name}", model)
        # Only the outputs of B are held against A: other tools reuse inner names for other values.
        outputs = outputs or timing["outputs"]
        check = own_check if model is a else judge("outputs-b", a)
        sides.append(summarise(str(source.param), timing, own_check, output_errors(outputs, check)))
        space.ask("remove the dumps", "rm -r blobs")

    status = verdict(sides)
    report = {"command": "validate", "status": VERDICTS[status], "tolerance": check["tolerance"]}
    report |= {key: timing[key] for key in ("machine", "ncnn", "precision", "backend")} | {"models": sides}
    (request.results / "validate.json").write_text(json.dumps(report, indent=1) + "\n")
    print(as_text(report), flush=True)
    return status

"""Builds nnfold for a device, runs a job there, and brings back the results. See docs/devices.md."""

import argparse
import json
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import jobs
from .build import ROOT, build, built_programs, choose_preset
from .failure import Failure, Status
from .jobs import Model, Request
from .targets import connect
from .validation import validate
from .workspace import Workspace


@dataclass
class Job:
    run: Callable[[Workspace, Request], int]
    programs: list[str]
    models: list[str]
    summary: str


JOBS = {
    "test": Job(jobs.test, ["nnfold_tests"], [], "run the unit tests"),
    "bench": Job(jobs.bench, ["nnfold_bench"], [], "run the benchmarks, on weights that are made there"),
    "optimize": Job(jobs.optimize, ["nnfold"], ["MODEL"], "fold a model and bring it back"),
    "verify": Job(jobs.verify, ["nnfold"], ["A", "B"], "check that two models compute the same"),
    "validate": Job(validate, ["nnfold", "nnfold_runner"], ["A", "B"], "run and time two models in ncnn"),
}
PRESETS = ["aarch64", "armv7", "android-arm64", "android-armv7", "release"]


def make_parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    add = shared.add_argument
    add("-o", "--output", type=Path, metavar="DIR", help="for the results; default build/results/JOB")
    add("--preset", choices=PRESETS, help="default: the one for the device's ABI")
    add("--no-build", action="store_true", help="use what is in build/PRESET")
    add("--ncnn", type=Path, metavar="SDK", help="ncnn for the device's ABI, which validate needs")
    add("--remote-dir", metavar="DIR", help="the folder on the device to work in")
    add("--ssh-config", type=Path, metavar="FILE", help="in place of ~/.ssh/config")

    epilog = "Options follow the job and its models. Those not listed go to the program on the device."
    parser = argparse.ArgumentParser(prog="device", description=__doc__, epilog=epilog, allow_abbrev=False)
    parser.add_argument("target", metavar="TARGET", help="adb[:SERIAL], ssh:HOST or qemu[:CPU]")
    commands = parser.add_subparsers(dest="job", required=True, metavar="JOB")
    for name, job in JOBS.items():
        command = commands.add_parser(
            name, help=job.summary, parents=[shared], epilog=epilog, allow_abbrev=False
        )
        command.set_defaults(bin=[], input=[])
        for model in job.models:
            command.add_argument(model, type=Path, help="a .param file")
        if job.models:
            command.add_argument("--bin", type=Path, action="append", metavar="FILE", help="once per model")
        if len(job.models) == 2:
            command.add_argument("--input", action="append", metavar="BLOB=FILE.npy")
    return parser


def make_request(arguments: argparse.Namespace, options: list[str]) -> Request:
    params = [getattr(arguments, name) for name in JOBS[arguments.job].models]
    weights = arguments.bin or [path.parent / (path.name.removesuffix(".param") + ".bin") for path in params]
    if len(weights) != len(params):
        raise Failure(Status.BAD_INPUT, "--bin has to be given once per model, or not at all")
    pairs = [text.partition("=") for text in arguments.input]
    if not all(blob and file for blob, _, file in pairs):
        raise Failure(Status.BAD_INPUT, "--input takes BLOB=FILE.npy")
    inputs = [(blob, Path(file)) for blob, _, file in pairs]
    files = [*params, *weights, *(file for _, file in inputs)]
    for file in files:
        if not file.is_file():
            raise Failure(Status.BAD_INPUT, f"{file}: no such file")

    results = arguments.output or ROOT / "build/results" / arguments.job
    request = Request(list(map(Model, params, weights)), inputs, options, results)
    if arguments.job == "optimize":
        folded = request.folded_model()
        for new in (folded.param, folded.weights):
            if new.exists() and any(map(new.samefile, files)):
                raise Failure(
                    Status.BAD_INPUT, f"the result would replace {new}; name another folder with -o"
                )
    return request


def run_job(arguments: argparse.Namespace, request: Request) -> int:
    job = JOBS[arguments.job]
    # If this job dies before it reports, an earlier report must not pass for its own.
    for stale in ("device.json", f"{arguments.job}.json"):
        (request.results / stale).unlink(missing_ok=True)
    target = connect(arguments.target, arguments.ssh_config)
    preset = arguments.preset or choose_preset(target.presets())
    launcher = target.launcher(preset)
    if not arguments.no_build:
        build(preset, job.programs, arguments.ncnn)
    programs = built_programs(preset, job.programs)

    request.results.mkdir(parents=True, exist_ok=True)
    with Workspace(target, arguments.remote_dir or target.scratch, launcher) as space:
        try:
            space.install(programs)
            status = job.run(space, request)
        finally:
            log = request.results / f"{arguments.job}.log"
            log.write_text(space.log, encoding="utf-8", errors="surrogateescape")
    record = {"target": target.name, "preset": preset, "job": arguments.job, "status": status}
    (request.results / "device.json").write_text(json.dumps(record, indent=1) + "\n")
    print(f"device: {target.name} ({preset}): status {status}, results in {request.results}", file=sys.stderr)
    return status


def main() -> int:
    arguments, options = make_parser().parse_known_args()
    # As an exception, a signal lets the workspace clean up.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        return run_job(arguments, make_request(arguments, options))
    except (Failure, OSError) as error:
        print(f"device: {error}", file=sys.stderr)
        return error.status if isinstance(error, Failure) else Status.BAD_INPUT

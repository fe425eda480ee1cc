"""The comparisons that need the ncnn runtime, on two threads and with its default options."""

import argparse
import json
import statistics
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import ncnn  # type: ignore[import-untyped]
import numpy as np
from timing import Command, median_times, print_header, print_row

Models = Iterable[tuple[str, Path]]


class Runner:
    """Raises RuntimeError where ncnn cannot load or run the model."""

    def __init__(self, model: Path, facts: dict[str, Any]) -> None:
        self.net = ncnn.Net()
        self.net.opt.num_threads = 2
        if self.net.load_param(str(model)) or self.net.load_model(str(model.with_suffix(".bin"))):
            raise RuntimeError("ncnn cannot load it")
        self.facts = facts

    def infer(self) -> float:
        """Milliseconds."""
        random = np.random.default_rng(0)
        inputs = {
            i["blob"]: random.uniform(-1, 1, i["shape"][::-1]).astype(np.float32)
            for i in self.facts["inputs"]
        }
        start = time.perf_counter()
        with self.net.create_extractor() as extractor:
            for blob, array in inputs.items():
                extractor.input(blob, ncnn.Mat(array).clone())
            if any(extractor.extract(file["blob"])[0] for file in self.facts["files"]):
                raise RuntimeError("ncnn cannot run it")
        return (time.perf_counter() - start) * 1e3


def run_report(nnfold: Path, model: Path, output: Path) -> dict[str, Any] | None:
    """The inputs and outputs of a model that nnfold can run, and that is safe in ncnn's light mode."""
    reports = [
        json.loads(subprocess.run([nnfold, *job, model, "--json", "-", "-q"], capture_output=True).stdout)
        for job in (["inspect"], ["run", "-o", str(output)])
    ]
    return (
        reports[1]
        if reports[1]["status"] == "ok" and not any("read twice" in h for h in reports[0]["hazards"])
        else None
    )


def load_and_infer(model: Path, facts: dict[str, Any]) -> float:
    start = time.perf_counter()
    runner = Runner(model, facts)
    return (time.perf_counter() - start) * 1e3 + runner.infer()


def time_other_commands(arguments: argparse.Namespace, models: Models, output: Path) -> None:
    print_header("Model", "ncnn: load and first inference", "`run`", "ratio", "`verify`", "`inspect`")
    folded = output.with_name("folded.param")
    for name, model in models:
        facts = run_report(arguments.nnfold, model, output)
        subprocess.call([arguments.nnfold, "optimize", model, "-o", folded, "-q"])
        commands: dict[str, Command] = {
            "run": [arguments.nnfold, "run", model, "-o", output, "--threads", "2"],
            "verify": [arguments.nnfold, "verify", model, folded],
            "inspect": [arguments.nnfold, "inspect", model],
        }
        times = median_times(commands, output, arguments.runs)
        peer = (
            statistics.median(load_and_infer(model, facts) for _ in range(arguments.runs)) if facts else None
        )
        print_row(
            name,
            peer,
            times.get("run"),
            peer and peer / times["run"],
            times.get("verify"),
            times.get("inspect"),
        )


def time_inference(arguments: argparse.Namespace, models: Models, output: Path) -> None:
    print_header(
        "Model", "original", "after ncnnoptimize", "after nnfold", "% of the original", "% of ncnnoptimize's"
    )
    for name, model in models:
        facts = run_report(arguments.nnfold, model, output)
        if not facts:
            continue
        files = {"original": model, "ours": output / "ours.param"}
        subprocess.check_call([arguments.nnfold, "optimize", model, "-o", files["ours"], "-q"])
        if arguments.ncnnoptimize:
            peer = files["peer"] = output / "peer.param"
            subprocess.run(
                [
                    arguments.ncnnoptimize,
                    model,
                    model.with_suffix(".bin"),
                    peer,
                    peer.with_suffix(".bin"),
                    "0",
                ],
                capture_output=True,
            )
        runners = {key: Runner(file, facts) for key, file in files.items()}
        rounds = [
            {key: runner.infer() for key, runner in runners.items()} for _ in range(10 * arguments.runs)
        ]
        times = {key: statistics.median(taken[key] for taken in rounds) for key in runners}
        shares = [
            f"{100 * times['ours'] / times[key]:.0f}" if key in times else None
            for key in ("original", "peer")
        ]
        print_row(
            name,
            *(f"{times[key]:.2f}" if key in times else None for key in ("original", "peer", "ours")),
            *shares,
        )

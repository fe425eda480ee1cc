"""Times nnfold's commands beside ncnnoptimize, cp and ncnn, and prints Markdown tables. Times are in ms."""

import argparse
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import workloads
from timing import Command, median_times, peak_megabytes, print_header, print_row

ROOT = Path(__file__).resolve().parents[2]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument(
        "job",
        nargs="?",
        default="optimize",
        choices=["optimize", "others", "inference"],
        help="others: run, verify and inspect; inference: the results in ncnn. Both need Python's ncnn",
    )
    parser.add_argument("--ncnnoptimize", type=Path, help="the binary to compare with")
    parser.add_argument("--nnfold", type=Path, default=ROOT / "build/release/nnfold")
    parser.add_argument("--set", default="headline", choices=["headline", "unusual", "large"])
    parser.add_argument(
        "--models", type=Path, nargs="+", help="your own .param files; a graph gets random weights"
    )
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--chart", type=Path, help="draw the speed-ups into this file; needs matplotlib")
    return parser.parse_args()


def models(arguments: argparse.Namespace, folder: Path) -> Iterator[tuple[str, Path]]:
    """Each model exists only until the next is asked for."""
    graph, model = folder / "graph.param", folder / "model.param"
    made = getattr(workloads, arguments.set.upper())
    for source in arguments.models or made:
        name = source.stem if arguments.models else source
        if arguments.models and source.with_suffix(".bin").exists():
            yield name, source
            continue
        shutil.copyfile(source, graph) if arguments.models else made[name]().write(graph)
        storage = "fp16" if "fp16" in name else "keep"
        if subprocess.call([arguments.nnfold, "synth", graph, "-o", model, "--storage", storage, "-q"]) == 0:
            subprocess.check_call(["sync", model.with_suffix(".bin")])  # Write-back would compete for a core.
            yield name, model


def optimize_commands(arguments: argparse.Namespace, model: Path, output: Path) -> dict[str, Command]:
    new = output / "new.param"
    ours: Command = [arguments.nnfold, "optimize", model, "-o", new, "--storage"]
    commands: dict[str, Command] = {}
    for flag, storage in enumerate(["fp32", "fp16"]):
        if arguments.ncnnoptimize:
            files = [model, model.with_suffix(".bin"), new, new.with_suffix(".bin")]
            commands[f"peer {storage}"] = [arguments.ncnnoptimize, *files, str(flag)]
        commands[storage] = [*ours, storage]
    return commands | {
        "unverified": [*ours, "keep", "--no-verify"],
        "cp": ["cp", model.with_suffix(".bin"), output],
    }


def time_optimize(arguments: argparse.Namespace, folder: Path, output: Path) -> None:
    print_header(
        "Model",
        "MB",
        "ncnnoptimize fp32",
        "nnfold",
        "ratio",
        "ncnnoptimize fp16",
        "nnfold",
        "ratio",
        "`--no-verify`",
        "`cp`",
        "peak MB, ncnnoptimize",
        "peak MB, nnfold",
    )
    ratios: dict[str, dict[str, float]] = {"fp32": {}, "fp16": {}}
    for name, model in models(arguments, folder):
        commands = optimize_commands(arguments, model, output)
        times = median_times(commands, output, arguments.runs)
        cells: list[float | None] = []
        for storage, by_model in ratios.items():
            if storage in times and f"peer {storage}" in times:
                by_model[name] = times[f"peer {storage}"] / times[storage]
            cells += [times.get(f"peer {storage}"), times.get(storage), by_model.get(name)]
        peaks = [peak_megabytes(commands[key]) if key in times else None for key in ("peer fp32", "fp32")]
        print_row(
            name,
            model.with_suffix(".bin").stat().st_size / 1e6,
            *cells,
            times.get("unverified"),
            times["cp"],
            *peaks,
        )
    if all(ratios.values()):
        means = [statistics.geometric_mean(by_model.values()) for by_model in ratios.values()]
        print_row("geometric mean", *[None] * 3, means[0], None, None, means[1], *[None] * 4)
    if arguments.chart:
        from chart import draw_speed_ups

        draw_speed_ups(ratios, arguments.chart)


def main() -> None:
    arguments = parse_arguments()
    (ROOT / "build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as name:
        folder, output = Path(name), Path(name) / "output"
        output.mkdir()
        if arguments.job == "optimize":
            return time_optimize(arguments, folder, output)
        import in_ncnn

        job = in_ncnn.time_other_commands if arguments.job == "others" else in_ncnn.time_inference
        job(arguments, models(arguments, folder), output)


if __name__ == "__main__":
    main()

"""Times whole processes, interleaved, with a warm cache and a new output file each time."""

import statistics
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

Command = Sequence[str | Path]


def run_once(command: Command, output: Path) -> float | None:
    """Milliseconds, or None if the command fails."""
    for file in output.iterdir():
        file.unlink()
    start = time.perf_counter()
    status = subprocess.call(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return (time.perf_counter() - start) * 1e3 if status == 0 else None


def median_times(commands: Mapping[str, Command], output: Path, runs: int) -> dict[str, float]:
    """Leaves out the commands that fail.

    A virtual machine hands idle memory back to its host some time after a large process ends, and stalls
    whichever run falls there. So in each round, a command of under half a second runs five times.
    """
    first = {name: taken for name, command in commands.items() if (taken := run_once(command, output))}
    times: dict[str, list[float]] = {name: [] for name in first}
    for _ in range(runs):
        for name in first:
            repeats = 5 if min([first[name], *times[name]]) < 500 else 1
            # Uncounted, so that no command pays for what ran before it.
            if first[name] < 2000:
                run_once(commands[name], output)
            times[name] += [run_once(commands[name], output) or float("nan") for _ in range(repeats)]
    return {name: statistics.median(taken) for name, taken in times.items()}


def peak_megabytes(command: Command) -> float:
    """Resident memory, from GNU time: a direct child would inherit the figure of this process."""
    done = subprocess.run(["time", "-f", "%M", *command], capture_output=True, text=True, errors="replace")
    return int(done.stderr.split()[-1]) / 1024


def print_row(*cells: str | float | None) -> None:
    """One line of a Markdown table."""
    texts = [
        "" if c is None else c if isinstance(c, str) else f"{c:.0f}" if c >= 100 else f"{c:.1f}"
        for c in cells
    ]
    print("| " + " | ".join(texts) + " |", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))

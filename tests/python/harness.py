"""Runs the nnfold command, and finds the public test files."""

import csv
import filecmp
import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
NNFOLD = Path(os.environ.get("NNFOLD", ROOT / "build/release/nnfold"))
SHARED = Path(os.environ.get("NNFOLD_SHARED", ROOT.parent / "shared"))

# For slow builds, such as those with sanitizers.
QUICK = "NNFOLD_QUICK" in os.environ
# Also what takes minutes or gigabytes.
FULL = "NNFOLD_FULL" in os.environ

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is not here")


def nnfold(*args, status=0, **options):
    """Runs the command and asserts its exit status, unless that is None."""
    done = subprocess.run(
        [NNFOLD, *map(str, args)], capture_output=True, text=True, errors="replace", **options
    )
    assert status is None or done.returncode == status, done.stdout + done.stderr
    return done


def report(*args, status=0):
    return json.loads(nnfold(*args, "--json", "-", "--quiet", status=status).stdout)


def write_param(path, layers):
    """Writes a .param file of these lines."""
    lines = [line.strip() for line in layers.strip().splitlines()]
    blobs = sum(int(line.split()[3]) for line in lines)
    path.write_text(f"7767517\n{len(lines)} {blobs}\n" + "\n".join(lines) + "\n")
    return path


def make_model(path, layers, *options):
    """Writes a model of these lines with seeded random weights."""
    nnfold("synth", write_param(path.with_suffix(".graph"), layers), "-o", path, *options)
    path.with_suffix(".graph").unlink()
    return path


def shared_rows(table, keep=lambda row: True):
    """The rows of an index in ../shared as test parameters, each with its .param as "path"."""
    if not SHARED.is_dir():
        return [pytest.param(None, marks=needs_shared)]
    with (SHARED / table).open() as file:
        rows = [
            row | {"path": (SHARED / table).parent / f"{row['name']}.param"}
            for row in csv.DictReader(file, delimiter="\t")
        ]
    return [pytest.param(row, id=row["name"]) for row in rows if keep(row)]


def index_shapes(row):
    """{blob: (w, h, c)}, as an index gives them."""
    pairs = (item.rsplit("=", 1) for item in row["shapes"].split())
    return {blob: tuple(map(int, extents.split(","))) for blob, extents in pairs}


def shape_options(shapes):
    return [f"--shape={blob}={','.join(map(str, extents))}" for blob, extents in shapes.items()]


def assert_idempotent(param, *options):
    again = param.with_name("again.param")
    nnfold("optimize", param, "-o", again, *options)
    assert again.read_bytes() == param.read_bytes()
    assert filecmp.cmp(again.with_suffix(".bin"), param.with_suffix(".bin"), shallow=False)


def peer(param, out, flag):
    """Runs the ncnnoptimize that $NCNNOPTIMIZE names, or skips the test."""
    if "NCNNOPTIMIZE" not in os.environ:
        pytest.skip("NCNNOPTIMIZE is not set")
    files = [param, param.with_suffix(".bin"), out, out.with_suffix(".bin")]
    return subprocess.run([os.environ["NCNNOPTIMIZE"], *files, str(flag)], capture_output=True)

"""Finds the cross builds, and runs them and scripts/device."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, make_model

STAND_INS = Path(__file__).parent / "stand_ins"
EMULATORS = {"aarch64": ["qemu-aarch64", "-cpu", "cortex-a53"], "armv7": ["qemu-arm", "-cpu", "cortex-a7"]}

needs_cross_builds = pytest.mark.skipif(
    not all((ROOT / "build" / preset / "nnfold").is_file() for preset in ("release", *EMULATORS)),
    reason="the cross builds are not here; .ci/cross makes them",
)

SMALL_MODEL = """
    Input       in   0 1 in 0=9 1=7 2=3
    Convolution conv 1 1 in a 0=8 1=3 5=1 6=216
    BatchNorm   norm 1 1 a b 0=8
    ReLU        relu 1 1 b out
"""


def small_model(path, *options):
    return make_model(path, SMALL_MODEL, *options)


def read_json(path):
    return json.loads(path.read_text())


def run(command, status=0, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, errors="replace", **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def environment(**variables):
    """Without what would choose another device or an NDK, and with git kept off the network."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ANDROID_")}
    return inherited | {"GIT_ALLOW_PROTOCOL": "file"} | {name: str(v) for name, v in variables.items()}


def device_command(*arguments):
    return [sys.executable, ROOT / "scripts/device", *arguments, "--no-build"]


def device(*arguments, status=0, **variables):
    return run(device_command(*arguments), status, env=environment(**variables))

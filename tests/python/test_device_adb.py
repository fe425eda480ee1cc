"""scripts/device against a stand-in adb, which runs the ARM programs under qemu."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from cross_harness import (
    STAND_INS,
    device,
    device_command,
    environment,
    needs_cross_builds,
    read_json,
    small_model,
)
from harness import nnfold

pytestmark = needs_cross_builds

AWKWARD = """-it's a "name" $HOME `x` ; * \\ é"""


class Phone:
    def __init__(self, folder):
        self.folder = folder
        self.results = folder.parent / "results"
        self.variables = {"PHONE": folder, "PATH": f"{STAND_INS}:{os.environ['PATH']}"}
        (folder / "tmp").mkdir(parents=True)
        self.describe()

    def describe(self, abi="arm64-v8a", properties=(), **state):
        properties = {"ro.product.cpu.abi": abi} | dict(properties)
        state = {"devices": {"R5CT1": "device"}, "properties": properties} | state
        (self.folder / "phone.json").write_text(json.dumps(state))

    def leftovers(self):
        return list((self.folder / "tmp").iterdir())

    def job(self, *arguments, target="adb", status=0, **variables):
        done = device(target, *arguments, "-o", self.results, status=status, **self.variables, **variables)
        assert not self.leftovers()
        return done


@pytest.fixture
def phone(tmp_path):
    return Phone(tmp_path / "phone")


@pytest.fixture
def model(tmp_path):
    return small_model(tmp_path / "m.param")


@pytest.mark.parametrize(("abi", "architecture"), [("arm64-v8a", "aarch64"), ("armeabi-v7a", "armv7")])
def test_optimize_brings_back_the_bytes_of_the_host(phone, tmp_path, abi, architecture):
    phone.describe(abi)
    model = small_model(tmp_path / f"{AWKWARD}.param")
    phone.job("optimize", model, "--storage", "fp16")
    nnfold("optimize", model, "-o", tmp_path / "host.param", "--storage", "fp16")
    for suffix in (".param", ".bin"):
        assert (phone.results / (AWKWARD + suffix)).read_bytes() == (tmp_path / f"host{suffix}").read_bytes()
    machine = read_json(phone.results / "optimize.json")["machine"]
    assert (machine["architecture"], machine["isa"]) == (architecture, "neon")
    assert read_json(phone.results / "device.json")["target"] == "adb:R5CT1"


def test_options_stay_words(phone, model):
    assert AWKWARD in phone.job("optimize", model, f"--keep={AWKWARD}", status=2).stdout
    assert not (phone.results / "m.param").exists()


@pytest.mark.parametrize("old", [False, True], ids=["shell protocol", "before Android 7"])
def test_verify_returns_the_verdict(phone, model, tmp_path, old):
    phone.describe(before_android_7=old)
    (tmp_path / "other").mkdir()
    other = small_model(tmp_path / "other/m.param", "--seed", 5)
    phone.job("verify", model, other, status=1)
    assert read_json(phone.results / "verify.json")["status"] == "differ"

    np.save(tmp_path / "x y.npy", np.ones((3, 5, 6), np.float32))
    weights = ["--bin", model.with_suffix(".bin")] * 2
    phone.job("verify", model, other, *weights, "--input", f"in={tmp_path}/x y.npy")
    assert read_json(phone.results / "verify.json")["inputs"][0]["shape"] == [6, 5, 3]


def test_bench_reports_its_machine(phone):
    phone.job("bench", "--benchmark_filter=^Fold/neon/f32_f32/row:9/bytes:8192", "--benchmark_min_time=0.01")
    report = read_json(phone.results / "bench.json")
    assert report["benchmarks"][0]["bytes_per_second"] > 0
    assert (report["context"]["isa"], report["context"]["emulated"]) == ("neon", "true")


@pytest.mark.parametrize(
    ("devices", "target", "status", "words"),
    [
        ({}, "adb", 10, "no device is attached"),
        ({"A": "device"}, "adb:B", 10, "attached: A"),
        ({"A": "offline"}, "adb", 10, "offline"),
        ({"A": "device", "B": "unauthorized"}, "adb", 11, "A, B"),
        ({"A": "unauthorized"}, "adb", 12, "allow USB debugging"),
        ({"A": "no permissions (missing udev rules?)"}, "adb", 12, "udev"),
    ],
)
def test_troubles_are_told_apart(phone, devices, target, status, words):
    phone.describe(devices=devices)
    assert words in phone.job("test", target=target, status=status).stderr


@pytest.mark.parametrize("how", [{"target": "adb:board:5555"}, {"ANDROID_SERIAL": "board:5555"}])
def test_a_serial_chooses_among_several(phone, model, how):
    phone.describe(devices={"A": "device", "board:5555": "device"})
    phone.job("optimize", model, **how)
    assert (phone.folder / "used").read_text() == "board:5555"


@pytest.mark.parametrize(
    ("state", "options", "status", "words"),
    [
        ({"full_at": "m.bin"}, [], 13, "its disk is full"),
        ({"unplugged_at": "./nnfold optimize"}, [], 10, "no connection"),
        ({"truncates": "out.param"}, [], 15, "got 1 bytes"),
        ({"abi": "armeabi-v7a"}, ["--preset=aarch64"], 15, "cannot start nnfold"),
        ({"abi": "riscv64"}, [], 14, "riscv64"),
    ],
)
def test_a_failure_leaves_the_earlier_model(phone, model, state, options, status, words):
    phone.describe(**state)
    phone.results.mkdir()
    for name in ("m.param", "m.bin", "optimize.json"):
        (phone.results / name).write_text("earlier")
    assert words in phone.job("optimize", model, *options, status=status).stderr
    assert [(phone.results / name).read_text() for name in ("m.param", "m.bin")] == ["earlier"] * 2
    assert not (phone.results / "optimize.json").exists()


def test_the_disk_fills_during_the_job(phone, model):
    phone.describe(launcher=["sh", "-c", 'exec "$1" "$2" inspect "$4" "$5" --json=/dev/full', "sh"])
    assert "its disk is full" in phone.job("optimize", model, status=13).stderr


def test_the_input_is_never_replaced(phone, model):
    before = model.read_bytes()
    done = device("adb", "optimize", model, "-o", model.parent, status=2, **phone.variables)
    assert "would replace" in done.stderr and model.read_bytes() == before


def test_missing_weights_are_named(phone, model):
    model.with_suffix(".bin").unlink()
    assert "m.bin: no such file" in phone.job("optimize", model, status=2).stderr


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_an_interruption_ends_the_job_and_cleans_up(phone):
    phone.describe(launcher=["sh", "-c", "exec sleep 100", "sh"])
    command = device_command("adb", "bench", "-o", phone.results)
    with subprocess.Popen(command, env=environment(**phone.variables)) as script:
        wait_until(lambda: any(file.stat().st_size for file in phone.folder.glob("tmp/*/pid")))
        job = int(next(phone.folder.glob("tmp/*/pid")).read_text())
        assert is_running(job)
        script.send_signal(signal.SIGINT)
    assert script.returncode == 130 and not phone.leftovers()
    wait_until(lambda: not is_running(job))

"""The ARM programs, and the x86 one on an old CPU, under qemu."""

import platform
import re

import pytest
from cross_harness import EMULATORS, device, needs_cross_builds, read_json, run, small_model
from harness import NNFOLD, ROOT, index_shapes, nnfold, shape_options, shared_rows

pytestmark = needs_cross_builds

# Folds into each kind of linear layer, chains of BatchNorm and Scale, and fp16 input; quick under emulation.
REAL_MODELS = ("landmark-96", "landmark-small", "silentface-live2", "zq-landmark106", "dtln-2")
OLD_X86 = "Nehalem"
needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the host is not x86")


@pytest.mark.parametrize(
    ("preset", "cpu"),
    [
        ("aarch64", "max"),
        ("aarch64", "cortex-a53"),
        ("armv7", "cortex-a7"),
        pytest.param("release", OLD_X86, marks=needs_x86),
    ],
)
def test_unit_tests(tmp_path, preset, cpu):
    device(f"qemu:{cpu}", "test", "--preset", preset, "--gtest_brief=1", "-o", tmp_path)
    report = read_json(tmp_path / "test.json")
    assert report["tests"] > 0 and report["failures"] == 0


@pytest.mark.parametrize("storage", ["fp32", "fp16"])
@pytest.mark.parametrize("row", shared_rows("models/index.tsv", lambda row: row["name"] in REAL_MODELS))
def test_real_models_fold_to_the_same_bytes_and_verify(tmp_path, row, storage):
    shapes = shape_options(index_shapes(row))
    programs = {"host": [NNFOLD]} | {
        p: [*qemu, ROOT / "build" / p / "nnfold"] for p, qemu in EMULATORS.items()
    }
    for name, program in programs.items():
        folded = tmp_path / f"{name}.param"
        run([*program, "optimize", row["path"], "-o", folded, "--storage", storage, "--no-verify", *shapes])
        for suffix in (".param", ".bin"):
            assert folded.with_suffix(suffix).read_bytes() == (tmp_path / f"host{suffix}").read_bytes(), name
        run([*program, "verify", row["path"], folded, *shapes])


@needs_x86
def test_x86_without_avx(tmp_path):
    model = small_model(tmp_path / "m.param")
    device(f"qemu:{OLD_X86}", "optimize", model, "--preset=release", "--storage=fp16", "-o", tmp_path / "old")
    machine = read_json(tmp_path / "old/optimize.json")["machine"]
    assert (machine["isa"], machine["emulated"]) == ("sse2", True)
    nnfold("optimize", model, "-o", tmp_path / "new.param", "--storage=fp16")
    assert (tmp_path / "old/m.bin").read_bytes() == (tmp_path / "new.bin").read_bytes()
    refusal = run(["qemu-x86_64", "-cpu", OLD_X86, NNFOLD, "inspect", model, "--isa=avx2"], status=2)
    assert "cannot run the ISA" in refusal.stderr


def test_armv7_without_vfpv4_gets_a_message(tmp_path):
    model = small_model(tmp_path / "m.param")
    done = device("qemu:cortex-a9", "optimize", model, "--preset=armv7", "-o", tmp_path / "out", status=2)
    assert "lacks NEON with VFPv4" in done.stdout


def test_an_unknown_cpu_is_no_verdict(tmp_path):
    assert "no CPU 'z80'" in device("qemu:z80", "test", "-o", tmp_path, status=2).stderr


@pytest.mark.parametrize("preset", EMULATORS)
@pytest.mark.parametrize("program", ["nnfold", "nnfold_tests", "nnfold_bench"])
def test_programs_are_static_and_allow_large_pages(preset, program):
    headers = run(["readelf", "--program-headers", "--wide", ROOT / "build" / preset / program]).stdout
    assert "INTERP" not in headers
    assert {int(align, 16) for align in re.findall(r"LOAD .* (0x\w+)$", headers, re.MULTILINE)} == {65536}


@pytest.mark.parametrize("preset", EMULATORS)
def test_no_header_of_the_hosts_libc_is_in_reach(preset):
    for entry in read_json(ROOT / "build" / preset / "compile_commands.json"):
        assert not re.search(r"(-I|-isystem )/usr/(local/)?include\b", entry["command"]), entry["file"]

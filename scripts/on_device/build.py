"""Builds the programs that a job needs."""

import os
import subprocess
import sys
from pathlib import Path

from .failure import Failure, Status

ROOT = Path(__file__).resolve().parents[2]

CURES = {
    "nnfold_tests": "it needs GoogleTest (Debian: apt install libgmock-dev)",
    "nnfold_bench": "it needs Google Benchmark (Debian: run toolchains/get-benchmark-source)",
    "nnfold_runner": "it needs an ncnn SDK for this ABI; name its folder with --ncnn",
}


def choose_preset(presets: list[str]) -> str:
    """The NDK's where there is one, and otherwise a static build, which also runs on Android."""
    variables = ("ANDROID_NDK_HOME", "ANDROID_NDK_ROOT", "ANDROID_NDK")
    sdk = os.environ.get("ANDROID_HOME")
    has_ndk = any(map(os.environ.get, variables)) or (sdk and any(Path(sdk).glob("ndk/*")))
    return presets[0] if has_ndk else presets[-1]


def ncnn_package(sdk: Path) -> Path:
    for folder in (sdk, sdk / "lib/cmake/ncnn", sdk / "lib64/cmake/ncnn"):
        if (folder / "ncnnConfig.cmake").is_file():
            return folder.resolve()
    raise Failure(Status.BAD_INPUT, f"{sdk}: is no ncnn SDK, since it lacks lib/cmake/ncnn/ncnnConfig.cmake")


def cmake(*arguments: str) -> bool:
    return subprocess.run(["cmake", *arguments], cwd=ROOT, stdout=sys.stderr).returncode == 0


def lacking(preset: str, program: str) -> str:
    return f"there is no build/{preset}/{program}" + (f"; {CURES[program]}" if program in CURES else "")


def build(preset: str, programs: list[str], ncnn: Path | None) -> None:
    sdk = [f"-Dncnn_DIR={ncnn_package(ncnn)}"] if ncnn else []
    if not cmake("--preset", preset, "--log-level=WARNING", *sdk):
        raise Failure(Status.CANNOT_BUILD, f"cannot configure the preset {preset}; see above")
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count())
    for program in programs:
        target = "nnfold_tool" if program == "nnfold" else program
        if not cmake("--build", "--preset", preset, "--parallel", jobs, "--target", target):
            raise Failure(Status.CANNOT_BUILD, f"the build failed, so {lacking(preset, program)}")


def built_programs(preset: str, programs: list[str]) -> list[Path]:
    paths = [ROOT / "build" / preset / program for program in programs]
    for path in paths:
        if not path.is_file():
            raise Failure(Status.CANNOT_BUILD, lacking(preset, path.name))
    return paths

"""What configuring says when something is missing, and what can be checked of Android without the NDK."""

import os
import re
import shutil

import pytest
from cross_harness import EMULATORS, environment, needs_cross_builds, run
from harness import ROOT

pytestmark = needs_cross_builds

CMAKE = shutil.which("cmake")
# Supplied by the compiler, libc++ and libomp, or made by glibc's headers out of calls that are in the table.
NOT_FROM_BIONIC = re.compile(r"_[_A-Z]|GOMP_|omp_|mallopt$")


def configure(preset, folder, *options, status=0, **variables):
    command = [CMAKE, "--preset", preset, "-B", folder / "build", *options]
    return " ".join(run(command, status, cwd=ROOT, env=environment(**variables)).stderr.split())


def stand_in_ndk(folder, revision):
    """Takes the NDK's variables, and then builds for the host."""
    (folder / "build/cmake").mkdir(parents=True)
    (folder / "source.properties").write_text(f"Pkg.Desc = Android NDK\nPkg.Revision = {revision}\n")
    (folder / "build/cmake/android.toolchain.cmake").write_text(
        'message("NDK: ${ANDROID_ABI} ${ANDROID_PLATFORM} ${ANDROID_STL}")\nset(CMAKE_CXX_COMPILER clang++)\n'
    )
    return folder


@pytest.mark.parametrize(
    ("preset", "package"), [("aarch64", "aarch64-linux"), ("armv7", "arm-linux-gnueabihf")]
)
def test_a_missing_compiler_names_its_package(tmp_path, preset, package):
    hidden = "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF"
    assert f"apt install g++-{package}" in configure(preset, tmp_path, hidden, status=1, PATH=tmp_path)


def test_a_missing_or_old_ndk_says_what_to_install(tmp_path):
    assert "set ANDROID_NDK_HOME" in configure("android-arm64", tmp_path / "none", status=1)
    old = stand_in_ndk(tmp_path / "ndk", "21.4.7075529")
    assert "is NDK r21" in configure("android-arm64", tmp_path / "old", status=1, ANDROID_NDK_HOME=old)


@pytest.mark.skipif(not shutil.which("clang++"), reason="clang is not installed")
@pytest.mark.parametrize(
    ("preset", "abi"), [("android-arm64", "arm64-v8a"), ("android-armv7", "armeabi-v7a")]
)
def test_the_newest_ndk_gets_our_settings(tmp_path, preset, abi):
    for revision in ("9.0.1", "27.2.12479018"):
        stand_in_ndk(tmp_path / "sdk/ndk" / revision, revision)
    said = configure(preset, tmp_path, "-G", "Unix Makefiles", ANDROID_HOME=tmp_path / "sdk")
    assert f"NDK: {abi} android-24 c++_static" in said
    link = (tmp_path / "build/src/CMakeFiles/nnfold_tool.dir/link.txt").read_text()
    assert "-static-openmp" in link and "max-page-size=16384" in link and "libomp.so" not in link


def test_without_network_or_benchmark_sources_the_tool_is_still_built(tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    for entry in set(os.listdir(ROOT)) - {"build", "CMakeUserPresets.json"}:
        (source / entry).symlink_to(ROOT / entry)
    done = run([CMAKE, "--preset", "aarch64", "-G", "Unix Makefiles"], cwd=source, env=environment())
    assert "get-benchmark-source" in done.stderr
    targets = run([CMAKE, "--build", source / "build/aarch64", "--target", "help"]).stdout.split()
    assert "nnfold_tool" in targets and "nnfold_tests" in targets and "nnfold_bench" not in targets


def bionic_levels():
    lines = (ROOT / "toolchains/bionic-api-levels.txt").read_text().splitlines()
    rows = [line.split() for line in lines if line and not line.startswith("#")]
    return {name: int(row[0]) for row in rows for name in row[1:]}


@pytest.mark.parametrize("preset", EMULATORS)
def test_bionic_has_every_function_that_we_call(preset):
    build = ROOT / "build" / preset
    objects = [file for part in ("src", "kernels", "tests", "bench") for file in build.glob(f"{part}/**/*.o")]
    symbols = run(["nm", "--undefined-only", "--just-symbols", *objects]).stdout.split()
    called = {name.removesuffix("64") for name in symbols if not NOT_FROM_BIONIC.match(name)}
    assert "pread" in called
    target = int(re.search(r"android-(\d+)", (ROOT / "toolchains/android.cmake").read_text())[1])
    levels = bionic_levels()
    missing = sorted(name for name in called if levels.get(name, target + 1) > target)
    assert not missing, "look these up in bionic's libc.map.txt, and add them to bionic-api-levels.txt"

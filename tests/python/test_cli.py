"""Help, usage errors, and what the command prints where."""

import contextlib
import json
import os
import pty
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest
from harness import NNFOLD, make_model, nnfold, report

LAYERS = "Input in 0 1 data 0=8 1=8 2=3\nConvolution conv 1 1 data a 0=4 1=1 6=12\nBatchNorm bn 1 1 a y 0=4"
GREEN, RED = "\033[32m", "\033[31m"


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NO_COLOR", raising=False)
    return make_model(tmp_path / "model.param", LAYERS)


def on_terminal(*command):
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs), contextlib.suppress(OSError):
        os.close(theirs)
        while piece := os.read(ours, 4096):
            shown += piece
    os.close(ours)
    return shown.decode()


def test_version():
    assert re.fullmatch(r"nnfold \d+\.\d+\.\d+ \((sse2|neon)[a-z0-9, ]*\)\n", nnfold("--version").stdout)


def test_the_examples_in_the_help_run(model):
    np.save("image.npy", np.ones((3, 8, 8), "f4"))
    examples = re.findall(r"^  nnfold ([a-z].*)", nnfold("--help").stdout, re.MULTILINE)
    assert len(examples) >= 5
    for example in examples:
        nnfold(*shlex.split(example))


@pytest.mark.parametrize("command", ["optimize", "verify", "run", "inspect", "synth"])
def test_each_command_has_help(command):
    assert f"\n  {command} " in nnfold("--help").stdout
    text = nnfold(command, "--help").stdout
    assert f"Usage: nnfold {command}" in text and "--json FILE" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "subcommand is required"),
        ("optimise model.param", "there is no command 'optimise'"),
        ("model.param -o o.param", "there is no command 'model.param'"),
        ("optimize model.param", "--output is required"),
        ("optimize model.param -o o.param --fast", "--fast"),
        ("optimize model.param -o o.param --storage int8", "int8 not in {keep,fp32,fp16}"),
        ("optimize model.param -o o.param --skip all", "there is no pass 'all'"),
        ("optimize model.param -o o.param --keep nothing", "--keep names the blob 'nothing'"),
        ("optimize model.param -o o.param --threads 0", "--threads"),
        ("optimize model.param -o o.param --threads 999", "1 to 256"),
        ("optimize model.param -o o.param --isa z80", "cannot run the ISA 'z80'"),
        ("inspect model.param --shape data", "'data' is not BLOB="),
        ("inspect model.param --shape data=8x8", "'8x8' is no number"),
        ("inspect model.param --shape data=0,8,3", "positive numbers"),
        ("inspect model.param --shape data=4294967304,8,3", "'4294967304' is no number"),
        ("run model.param -o blobs --range 1", "'1' is not LOW,HIGH"),
        ("verify model.param", "needs a second model or --against"),
        ("verify model.param model.param --bin model.bin", "once per model"),
        ("model.param model.bin o.param o.bin", "FLAG is required"),
        ("model.param model.bin o.param o.bin 2", "has to be 0 for fp32"),
    ],
)
def test_usage_errors(model, arguments, message):
    done = nnfold(*arguments.split(), status=2)
    assert done.stdout == "" and done.stderr.startswith("nnfold: ") and message in done.stderr
    assert sorted(os.listdir()) == ["model.bin", "model.param"]


def test_numbers_with_leading_zeros_are_decimal(model):
    padded = report("inspect", model, "--shape=data=010,010,3", "--seed=010")
    assert padded == report("inspect", model, "--shape=data=10,10,3", "--seed=10")


def test_colour_only_on_a_terminal(model, monkeypatch):
    assert "\033" not in nnfold("optimize", model, "-o", "o.param").stdout
    assert "\033" not in nnfold("inspect", "none.param", status=2).stderr
    assert GREEN + "2 -> 1 layers, verified" in on_terminal(NNFOLD, "optimize", model, "-o", "o.param")
    assert RED + "nnfold: none.param" in on_terminal(NNFOLD, "inspect", "none.param")
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\033" not in on_terminal(NNFOLD, "inspect", "none.param")


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_progress_only_on_a_terminal(model, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    slowly = ["strace", "-o", os.devnull, "--inject=fallocate:delay_enter=400ms:when=1"]
    command = [*slowly, NNFOLD, "optimize", model, "-o", "o.param"]
    assert re.search(r"\r\[[# ]{30}\] +\d+% writing.*\r\033\[Kmodel", on_terminal(*command))
    assert on_terminal(*command, "--quiet") == ""
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""


def test_json_on_standard_output_is_all_that_is_there(model):
    done = nnfold("optimize", model, "-o", "o.param", "--json", "-")
    assert json.loads(done.stdout)["message"] == done.stderr.splitlines()[-1]
    failed = report("optimize", "none.param", "-o", "o.param", status=2)
    assert failed["message"] == "none.param: cannot open: No such file or directory"


def test_a_report_that_cannot_be_printed_is_a_failure(model):
    with open("/dev/full", "w") as full:
        done = subprocess.run([NNFOLD, "inspect", model], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "nnfold: cannot print the report: No space left on device\n")


@pytest.mark.parametrize("name", ['q"\\{}%s', "\033[2J\a", "\u009b2J", "$(x);`y`", "名"])
def test_names_stay_text(model, name):
    make_model(model, LAYERS.replace(" a ", f" {name} "))
    assert report("optimize", model, "-o", "o.param")["vanished_blobs"] == [name]
    shown = re.sub(r"[\x00-\x1f\x80-\x9f]", "?", name)
    assert f"gone: {shown}\n" in nnfold("optimize", model, "-o", "o.param").stdout


def test_json_is_valid_for_names_that_are_no_utf8(model):
    model.write_bytes(model.read_bytes().replace(b" a ", b" a\xff "))
    done = subprocess.run([NNFOLD, "optimize", model, "-o", "o.param", "--json=-"], capture_output=True)
    assert json.loads(done.stdout.decode())["vanished_blobs"] == ["a\ufffd"]

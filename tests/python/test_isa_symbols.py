"""An ISA file must define no symbol that other code could define too.

The linker keeps any one copy of an inline function. If it keeps the AVX copy for baseline code,
or the AVX-512 copy for AVX2 code, an older CPU crashes. Optimised objects hide this by inlining.
"""

import json
import shlex
import subprocess
from pathlib import Path

import pytest
from harness import NNFOLD

DATABASE = NNFOLD.parent / "compile_commands.json"
# The compilers' own support for exceptions, which has no vector code.
UNWINDING = {"DW.ref.__gxx_personality_v0", "__clang_call_terminate"}


def isa_commands():
    if not DATABASE.is_file():
        return [pytest.param(None, marks=pytest.mark.skip(reason=f"there is no {DATABASE}"))]
    entries = [e for e in json.loads(DATABASE.read_text()) if "/kernels/isa/" in e["file"]]
    assert entries
    return [pytest.param(entry, id=Path(entry["file"]).stem) for entry in entries]


def shared_symbols(entry, source, target):
    """What `source`, compiled like the entry but unoptimised, offers under no name of that ISA."""
    command = shlex.split(entry["command"])
    command[command.index("-c") + 1] = source
    command[command.index("-o") + 1] = target
    subprocess.run([*command, "-O0", "-g0"], cwd=entry["directory"], check=True)
    listing = subprocess.check_output(
        ["nm", "--demangle", "--defined-only", "--extern-only", target], text=True
    )
    names = [line.split(maxsplit=2)[2] for line in listing.splitlines()]
    own = f"nnfold_xsimd_{Path(entry['file']).stem}::"
    return [name for name in names if own not in name and name not in UNWINDING]


@pytest.mark.parametrize("entry", isa_commands())
def test_an_isa_file_offers_only_its_table(entry, tmp_path):
    table = f"nnfold::kernels::k{Path(entry['file']).stem.capitalize()}"
    assert shared_symbols(entry, entry["file"], tmp_path / "isa.o") == [table]


@pytest.mark.parametrize("entry", isa_commands()[:1])
def test_an_inline_library_function_would_be_noticed(entry, tmp_path):
    source = tmp_path / "leak.cpp"
    source.write_text("#include <algorithm>\nint f(int x) { return std::min(x, 1); }\n")
    names = shared_symbols(entry, source, tmp_path / "leak.o")
    assert any("std::min<int>" in name for name in names)

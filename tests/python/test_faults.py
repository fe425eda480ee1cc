"""After any fault the user has the old model or the new one, whole, and nothing else.

strace brings each fault about at each system call that touches a file.
"""

import os
import re
import resource
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest
from harness import NNFOLD, QUICK, make_model, nnfold, write_param

FILE_CALLS = (
    "openat,pread64,pwrite64,fallocate,ftruncate,fsync,fchmod,fcntl,clone,wait4,"
    "link,linkat,rename,renameat,renameat2,unlink,unlinkat"
)
ERRORS = [("ENOSPC", "No space left"), ("EIO", "Input/output error")]
LAYERS = """
    Input in 0 1 x 0=256
    InnerProduct fc 1 1 x a 0=300 2=76800
    BatchNorm bn 1 1 a y 0=300
"""
TRACED_ENV = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}  # The leak checker is a tracer itself.
SANITIZED = NNFOLD.exists() and b"__asan_init" in NNFOLD.read_bytes()

needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")


class Folder:
    """A model, and the command that optimises it in place or beside itself."""

    def __init__(self, tmp_path, output):
        self.path = tmp_path / "models"
        self.path.mkdir()
        self.log = tmp_path / "trace"
        model = make_model(self.path / "m.param", LAYERS)
        self.arguments = ["optimize", model, "-o", self.path / output, "--threads=1", "--quiet"]
        self.old = self.contents()
        nnfold(*self.arguments)
        self.new = self.contents()
        assert self.new != self.old
        self.reset()

    def contents(self):
        return {file.name: file.read_bytes() for file in self.path.iterdir()}

    def reset(self):
        for file in self.path.iterdir():
            file.unlink()
        for name, data in self.old.items():
            (self.path / name).write_bytes(data)

    def state(self):
        contents = self.contents()
        assert contents in (self.old, self.new), sorted(contents)
        return "old" if contents == self.old else "new"

    def traced(self, *options):
        """Returns once the command's children have gone too, as they hold its pipes."""
        self.reset()
        command = ["strace", "-o", self.log, "-y", f"--trace={FILE_CALLS}", *options, NNFOLD, *self.arguments]
        return subprocess.run(command, capture_output=True, text=True, env=TRACED_ENV, timeout=60)

    def calls(self, *options):
        """(name, how many of that name its process has made, line), from the first use of the folder on."""
        assert self.traced(*options).returncode == 0
        seen, calls = Counter(), []
        for line in self.log.read_text().splitlines():
            if match := re.match(r"(\d+ +)?(\w+)\(", line):
                seen[match.groups()] += 1
                if calls or str(self.path) in line:
                    calls.append((match[2], seen[match.groups()], line))
        return calls

    def like_fat(self):
        """strace options for a file system without nameless files and hard links."""
        first = next(nth for _, nth, line in self.calls() if "O_TMPFILE" in line)
        return [
            f"--inject=openat:error=EOPNOTSUPP:when={first}..{first + 2}+2",
            "--inject=link,linkat:error=EPERM",
            "--inject=fallocate:error=EOPNOTSUPP",
        ]


@pytest.fixture(params=["m.param"] if QUICK else ["m.param", "new.param"])
def folder(request, tmp_path):
    return Folder(tmp_path, request.param)


@pytest.fixture
def in_place(tmp_path):
    return Folder(tmp_path, "m.param")


@needs_strace
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_signal_at_any_call(folder, name):
    states = []
    for call, nth, line in folder.calls():
        done = folder.traced(f"--inject={call}:signal={name}:when={nth}")
        assert done.returncode == -signal.Signals[name], line
        states.append(folder.state())
    assert states[0] == "old" and states[-1] == "new"
    assert states == sorted(states, reverse=True)


@needs_strace
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_signal_where_files_cannot_be_nameless(in_place, name):
    fat = in_place.like_fat()
    assert any("O_EXCL" in line for *_, line in in_place.calls(*fat))
    assert in_place.state() == "new"
    states = set()
    for call, nth, _ in in_place.calls(*fat):
        if call in ("pwrite64", "fsync", "wait4"):
            assert in_place.traced(*fat, f"--inject={call}:signal={name}:when={nth}").returncode < 0
            states.add(in_place.state())
    assert states == {"old", "new"}


@needs_strace
def test_android_forbids_hard_links(folder):
    done = folder.traced("-f", "-E", "ANDROID_ROOT=/system", "--inject=link,linkat:error=EACCES")
    assert (done.returncode, folder.state()) == (0, "new")


@needs_strace
@pytest.mark.parametrize(("victim", "status"), [("group", -signal.SIGKILL), ("child", 0)])
def test_sigkill_between_the_renames(in_place, victim, status):
    delay = "--inject=rename,renameat,renameat2:delay_enter=1s:when=2"
    command = ["strace", "-f", "-o", in_place.log, delay, "setsid", NNFOLD, *in_place.arguments]
    with subprocess.Popen(command, env=TRACED_ENV) as tracer:
        while (in_place.path / "m.bin").read_bytes() == in_place.old["m.bin"]:
            assert tracer.poll() is None
            time.sleep(0.005)
        log = in_place.log.read_text()
        if victim == "group":
            os.killpg(int(log.split()[0]), signal.SIGKILL)
        else:
            os.kill(int(re.search(r"(\d+) +rename", log)[1]), signal.SIGKILL)
    assert tracer.returncode == status
    assert in_place.state() == "new"


@needs_strace
@pytest.mark.parametrize(("error", "message"), ERRORS[:1] if QUICK else ERRORS)
def test_an_error_at_any_call(folder, error, message):
    refused = set()
    for call, nth, line in folder.calls("-f"):
        if call.startswith("unlink") or call == "wait4":
            continue
        done = folder.traced("-f", f"--inject={call}:error={error}:when={nth}")
        assert (done.returncode, folder.state()) in [(0, "new"), (2, "old")], line
        if done.returncode:
            assert re.match(
                rf"nnfold: {folder.path}/\w+\.(param|bin): cannot [a-z ]+: {message}", done.stderr
            )
            refused.add(call)
    assert {"pread64", "pwrite64", "linkat"} < refused
    assert any(call.startswith("rename") for call in refused)


def test_a_disk_that_is_really_full(in_place):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("no mount namespaces here")
    script = """mount -t tmpfs -o size=400k none "$1" && cp "$2"/* "$1" && cd "$1"
        "$3" optimize m.param -o m.param; echo $?; diff -r . "$2" && echo unchanged"""
    small = in_place.path.with_name("small")
    small.mkdir()
    command = ["unshare", "-rm", "sh", "-c", script, "sh", small, in_place.path, NNFOLD.resolve()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == "2\nunchanged\n"
    assert done.stderr == "nnfold: m.bin: cannot write: No space left on device\n"


def test_a_file_size_limit(folder):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    assert (
        ".bin: cannot write: File too large" in nnfold(*folder.arguments, status=2, preexec_fn=limit).stderr
    )
    assert folder.state() == "old"


@pytest.mark.parametrize("protected", [".", "m.bin", "m.param"])
def test_a_read_only_folder_or_file(in_place, protected):
    obey_modes = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.getuid() == 0 else []
    (in_place.path / protected).chmod(0o555)
    done = subprocess.run([*obey_modes, NNFOLD, *in_place.arguments], capture_output=True, text=True)
    in_place.path.chmod(0o755)
    assert done.returncode == 2
    assert "cannot write: Permission denied" in done.stderr
    assert in_place.state() == "old"


@needs_strace
def test_an_input_that_ends_early_at_any_read(folder):
    reads = [nth for call, nth, line in folder.calls() if call == "pread64" and f"{folder.path}/m." in line]
    assert len(reads) > 4
    for nth in reads:
        done = folder.traced(f"--inject=pread64:retval=0:when={nth}")
        assert done.returncode == 2
        assert "shrank while it was being read" in done.stderr
        assert folder.state() == "old"


@needs_strace
def test_the_input_is_replaced_only_by_synced_files(in_place):
    order = [call[:5] for call, *_ in in_place.calls("-f") if call.startswith(("fsync", "rename"))]
    assert order == ["fsync", "fsync", "renam", "renam", "fsync", "fsync"]


def test_replacing_keeps_modes_owners_and_symbolic_links(in_place):
    real = in_place.path.with_name("real.bin")
    (in_place.path / "m.bin").rename(real)
    (in_place.path / "m.bin").symlink_to(real)
    real.chmod(0o660)
    owner = os.getuid() or 12345
    os.chown(real, owner, -1)
    nnfold(*in_place.arguments)
    assert in_place.state() == "new"
    assert (in_place.path / "m.bin").is_symlink()
    assert (real.stat().st_mode & 0o777, real.stat().st_uid) == (0o660, owner)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("optimize m.param -o m", "would replace only half of the input model"),
        ("optimize m.param -o m.bin", "would overwrite the input's weights"),
        ("m.param m.bin o.param m.param 0", "would overwrite the input's .param"),
        ("m.param m.bin o ./o 0", "cannot be one file"),
        ("optimize m.param -o o.param --json ./m.bin", "would overwrite m.bin"),
        ("optimize m.param -o o.param --json o.bin", "would overwrite o.bin"),
        ("optimize m.param -o o.param --json /dev/full", "/dev/full: cannot write: No space left"),
        ("optimize m.param -o missing/o.param", "cannot write: No such file or directory"),
        ("optimize m.param -o ../models", "it is no ordinary file"),
        ("synth m.param -o m.param", "would overwrite the model's own"),
    ],
)
def test_outputs_that_would_cost_a_model(in_place, arguments, message):
    assert message in nnfold(*arguments.split(), status=2, cwd=in_place.path).stderr
    assert in_place.state() == "old"


def under_memory_cap(*arguments, status):
    """ASan reserves terabytes of addresses, so it has to enforce the cap itself."""
    cap = 256

    def limit():
        if not SANITIZED:
            resource.setrlimit(resource.RLIMIT_AS, (cap << 20, cap << 20))

    env = os.environ | {"ASAN_OPTIONS": f"hard_rss_limit_mb={cap}:max_allocation_size_mb={cap}"}
    return nnfold(*arguments, "--threads=1", status=status, preexec_fn=limit, env=env, timeout=60)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2000000000 1\nInput in 0 1 x", "the layer count is 2000000000, outside the limits"),
        ("2000000 1\nInput in 0 1 x", "ends after 1 of the 2000000 layers"),
        ("1 2000000000\nInput in 0 1 x", "the blob count is 2000000000, outside the limits"),
        ("1 1\nSplit s 2000000000 1 x", "the bottom count is 2000000000, outside the limits"),
        ("1 1\nSplit s 1 2000000000 x", "the top count is 2000000000, outside the limits"),
        ("1 1\nInput in 0 1 x -23300=2000000000,1", "announces 2000000000 values but has 1"),
        ("1 2\nBatchNorm bn 1 1 x y 0=2000000000", "does not fit the graph"),
        ("1 2\nInnerProduct fc 1 1 x y 0=1 2=2000000000", "does not fit the graph"),
        ("1 2\nInnerProduct fc 1 1 x y 0=2000000000 2=2000000000", "exceeds the limit of 16777216 outputs"),
        ("1 1\nMemoryData k 0 1 k 0=2000000000 1=2000000000", "exceeds the limit of 2147483647 values"),
    ],
)
def test_two_billion_in_a_tiny_model(tmp_path, text, message):
    (tmp_path / "m.param").write_text(f"7767517\n{text}\n")
    (tmp_path / "m.bin").write_bytes(bytes(64))
    assert (
        message in under_memory_cap("optimize", tmp_path / "m.param", "-o", tmp_path / "o", status=2).stderr
    )


def test_two_billion_in_a_tiny_npy_file(tmp_path):
    model = write_param(tmp_path / "m.param", "Input in 0 1 x\nReLU relu 1 1 x y")
    model.with_suffix(".bin").touch()
    header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (2000000000,), }\n"
    (tmp_path / "x.npy").write_bytes(b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header)
    done = under_memory_cap("run", model, "-o", tmp_path, f"--input=x={tmp_path}/x.npy", status=2)
    assert "x.npy: is truncated: its shape needs 8000000000 bytes" in done.stderr


def test_a_huge_pad_is_not_probed(tmp_path):
    layers = (
        "Input in 0 1 x 0=4 1=4 2=1\nConvolution conv 1 1 x a 0=1 1=1 4=20000 6=1\nBatchNorm bn 1 1 a y 0=1"
    )
    model = make_model(tmp_path / "m.param", layers)
    done = under_memory_cap("optimize", model, "-o", tmp_path / "o.param", status=0)
    assert "were left alone, as their rewrite could not be checked" in done.stdout

"""scripts/device against an sshd that these tests start on loopback, with keys that they make."""

import getpass
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from cross_harness import device, needs_cross_builds, read_json, run, small_model
from harness import nnfold

SSHD = shutil.which("sshd", path="/usr/sbin:/usr/bin")
pytestmark = [needs_cross_builds, pytest.mark.skipif(not SSHD, reason="sshd is not installed")]


def bound_socket():
    bound = socket.socket()
    bound.bind(("127.0.0.1", 0))
    return bound


def start_sshd(folder, port):
    (folder / "sshd_config").write_text(f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {folder}/host
        AuthorizedKeysFile {folder}/user.pub
        AuthenticationMethods publickey
        KexAlgorithms curve25519-sha256
        DisableForwarding yes
        PermitUserRC no
        StrictModes no
        PidFile none
        SetEnv HOME={folder} PATH={folder}/bin:/usr/bin:/bin
    """)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)  # Root's sshd does not start without it.
    with (folder / "log").open("w") as log:
        sshd = subprocess.Popen([SSHD, "-D", "-e", "-f", folder / "sshd_config"], stderr=log)
    while "Server listening" not in (folder / "log").read_text():
        try:
            sshd.wait(0.05)
            pytest.fail((folder / "log").read_text())
        except subprocess.TimeoutExpired:
            pass
    return sshd


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A folder whose ssh_config knows the hosts board, stranger (with the wrong key) and off (no server)."""
    folder = tmp_path_factory.mktemp("ssh")
    (folder / "bin").mkdir()
    for key in ("host", "user", "stranger"):
        run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key])
    with bound_socket() as free:
        port = free.getsockname()[1]
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    with start_sshd(folder, port) as sshd, bound_socket() as closed:
        (folder / "ssh_config").write_text(f"""
            Host board
                IdentityFile {folder}/user
            Host stranger
                IdentityFile {folder}/stranger
            Host off
                IdentityFile {folder}/user
                Port {closed.getsockname()[1]}
            Host *
                HostName 127.0.0.1
                Port {port}
                User {getpass.getuser()}
                UserKnownHostsFile {folder}/known_hosts
                IdentitiesOnly yes
                IdentityAgent none
                BatchMode yes
        """)
        yield folder
        sshd.terminate()


@pytest.fixture
def job(server, tmp_path):
    remote = tmp_path / """the board's "disk" $x"""
    remote.mkdir()

    def run_job(host, *arguments, status=0):
        options = ["--ssh-config", server / "ssh_config", "--remote-dir", remote, "-o", tmp_path / "results"]
        done = device(f"ssh:{host}", *arguments, *options, status=status)
        assert not list(remote.iterdir())
        return done

    return run_job


def test_optimize_and_verify(job, tmp_path):
    model = small_model(tmp_path / """it's "a" $(name) \\.param""")
    job("board", "optimize", model)
    folded = tmp_path / "results" / model.name
    nnfold("optimize", model, "-o", tmp_path / "host.param")
    assert folded.with_suffix(".bin").read_bytes() == (tmp_path / "host.bin").read_bytes()
    assert read_json(tmp_path / "results/optimize.json")["machine"]["emulated"] is False

    job("board", "verify", folded, small_model(tmp_path / "other.param", "--seed", 5), status=1)
    assert read_json(tmp_path / "results/verify.json")["status"] == "differ"


def test_a_wrong_key_is_unauthorised(job):
    assert "unauthorised" in job("stranger", "test", status=12).stderr


def test_a_board_that_is_off_is_no_device(job):
    assert "Connection refused" in job("off", "test", status=10).stderr


def test_a_full_disk(job, server):
    cat = server / "bin/cat"
    cat.write_text('#!/bin/sh\nexec /bin/cat "$@" > /dev/full\n')
    cat.chmod(0o755)
    try:
        assert "its disk is full" in job("board", "test", status=13).stderr
    finally:
        cat.unlink()

"""The ways to reach a device. Each offers a POSIX shell and copies files."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .failure import Failure, Status

# adb before Android 7 drops exit statuses, and ssh has one of its own, so they travel in the output.
STATUS_MARK = b"nnfold-exit-status="


@dataclass
class Reply:
    status: int
    output: str


def require_program(name: str, cure: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise Failure(Status.DEVICE_ERROR, f"{name} is not on PATH; {cure}")
    return path


class Target(ABC):
    name: str
    scratch: str  # A folder where programs may be written and run.
    emulated = False

    @abstractmethod
    def shell_command(self, script: str) -> list[str]:
        """The local command that runs the script on the device."""

    @abstractmethod
    def presets(self) -> list[str]:
        """The CMake presets whose programs run there, the most fitting first."""

    @abstractmethod
    def push(self, local: Path, remote: str) -> None: ...

    @abstractmethod
    def pull(self, remote: str, local: Path) -> None: ...

    def launcher(self, preset: str) -> list[str]:
        return []

    def failure(self, action: str, output: str) -> Failure:
        full = "No space left on device" in output or "Disk quota exceeded" in output
        cause = "its disk is full; free some space or use --remote-dir\n" if full else ""
        status = Status.DISK_FULL if full else Status.DEVICE_ERROR
        return Failure(status, f"{self.name}: cannot {action}: {cause}{output.strip()}")

    def shell(self, script: str, echo: bool = False) -> Reply:
        marked = f'export LC_ALL=C; ({script}) 2>&1; echo "{STATUS_MARK.decode()}$?"'
        output, status = b"", b""
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                self.shell_command(marked), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors
            ) as process,
        ):
            assert process.stdout is not None
            try:
                for line in process.stdout:
                    text, mark, digits = line.partition(STATUS_MARK)
                    status = digits.strip() if mark else status
                    output += text
                    if echo:
                        sys.stdout.buffer.write(text)
                        sys.stdout.flush()
            except BaseException:
                process.terminate()
                raise
            errors.seek(0)
            if not status.isdigit():
                raise self.unreachable(errors.read().decode(errors="replace"))
        return Reply(int(status), os.fsdecode(output).replace("\r\n", "\n"))

    def unreachable(self, errors: str) -> Failure:
        return Failure(Status.NO_DEVICE, f"{self.name}: no connection to the device: {errors.strip()}")

    def ask(self, action: str, script: str) -> str:
        reply = self.shell(script)
        if reply.status != 0:
            raise self.failure(action, reply.output)
        return reply.output

    def transfer(
        self,
        action: str,
        command: list[str],
        stdin: IO[bytes] | int = subprocess.DEVNULL,
        stdout: IO[bytes] | int = subprocess.PIPE,
    ) -> None:
        done = subprocess.run(command, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE)
        if done.returncode != 0:
            raise self.failure(action, ((done.stdout or b"") + done.stderr).decode(errors="replace"))

    def unsupported(self, abi: str) -> Failure:
        return Failure(Status.CANNOT_BUILD, f"{self.name}: there is no preset for its ABI, '{abi}'")


class Adb(Target):
    scratch = "/data/local/tmp"

    def __init__(self, serial: str) -> None:
        adb = require_program("adb", "install Android's platform tools (Debian: apt install adb)")
        serial = self.choose(adb, serial or os.environ.get("ANDROID_SERIAL", ""))
        self.name = f"adb:{serial}"
        self.adb = [adb, "-s", serial]
        self.emulated = "1" in self.ask("ask it", "getprop ro.kernel.qemu; getprop ro.boot.qemu").split()

    @staticmethod
    def choose(adb: str, wanted: str) -> str:
        listing = subprocess.run([adb, "devices"], stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if listing.returncode != 0:
            raise Failure(Status.DEVICE_ERROR, f"adb devices failed: {listing.stderr.strip()}")
        attached = [line.split("\t", 1) for line in listing.stdout.splitlines() if "\t" in line]
        serials = ", ".join(serial for serial, _ in attached) or "none"
        matches = [device for device in attached if wanted in ("", device[0])]
        if not matches and wanted:
            raise Failure(Status.NO_DEVICE, f"no device has the serial '{wanted}'; attached: {serials}")
        if not matches:
            raise Failure(Status.NO_DEVICE, "no device is attached; plug one in and turn on USB debugging")
        if len(matches) > 1:
            raise Failure(Status.SEVERAL_DEVICES, f"several devices; choose with adb:SERIAL from {serials}")
        serial, state = matches[0]
        if state in ("unauthorized", "authorizing"):
            raise Failure(Status.UNAUTHORISED, f"{serial} is unauthorised; unlock it and allow USB debugging")
        if state.startswith("no permissions"):
            raise Failure(Status.UNAUTHORISED, f"you are unauthorised to use the port of {serial}: {state}")
        if state != "device":
            raise Failure(Status.NO_DEVICE, f"{serial} is not ready: adb says '{state}'")
        return serial

    def shell_command(self, script: str) -> list[str]:
        return [*self.adb, "shell", script]

    def presets(self) -> list[str]:
        # uname would name the kernel's architecture, which can be 64-bit under a 32-bit Android.
        abi = self.ask("find its ABI", "getprop ro.product.cpu.abi").strip()
        presets = {"arm64-v8a": ["android-arm64", "aarch64"], "armeabi-v7a": ["android-armv7", "armv7"]}
        if abi not in presets:
            raise self.unsupported(abi)
        return presets[abi]

    def push(self, local: Path, remote: str) -> None:
        self.transfer(f"push {local}", [*self.adb, "push", str(local.resolve()), remote])

    def pull(self, remote: str, local: Path) -> None:
        self.transfer(f"pull {remote}", [*self.adb, "pull", remote, str(local.resolve())])


class ShellOnly(Target):
    """Copies with cat, since small boards have neither sftp nor rsync."""

    def push(self, local: Path, remote: str) -> None:
        with local.open("rb") as file:
            command = self.shell_command(f"LC_ALL=C cat > {shlex.quote(remote)}")
            self.transfer(f"push {local}", command, stdin=file)

    def pull(self, remote: str, local: Path) -> None:
        with local.open("wb") as file:
            self.transfer(f"pull {remote}", self.shell_command(f"cat {shlex.quote(remote)}"), stdout=file)


class Ssh(ShellOnly):
    scratch = "."  # A board's /tmp is often small, in memory, or mounted noexec.

    def __init__(self, host: str, config: Path | None) -> None:
        self.name = f"ssh:{host}"
        ssh = require_program("ssh", "install an OpenSSH client")
        self.ssh = [ssh, *(["-F", str(config)] if config else []), "-T", "--", host]

    def shell_command(self, script: str) -> list[str]:
        # The login shell need not be a POSIX one.
        return [*self.ssh, f"sh -c {shlex.quote(script)}"]

    def unreachable(self, errors: str) -> Failure:
        if "Permission denied (" in errors or "Host key verification failed" in errors:
            return Failure(Status.UNAUTHORISED, f"{self.name}: unauthorised: {errors.strip()}")
        return super().unreachable(errors)

    def presets(self) -> list[str]:
        machine = self.ask("find its ABI", "uname -m").split()[-1]
        presets = {platform.machine(): "release", "aarch64": "aarch64", "armv7l": "armv7", "armv8l": "armv7"}
        if machine not in presets:
            raise self.unsupported(machine)
        return [presets[machine]]


class Qemu(ShellOnly):
    emulated = True

    def __init__(self, cpu: str) -> None:
        self.cpu = cpu or "max"
        self.name = f"qemu:{self.cpu}"
        self.scratch = tempfile.gettempdir()

    def shell_command(self, script: str) -> list[str]:
        return ["sh", "-c", script]

    def presets(self) -> list[str]:
        return ["aarch64"]

    def launcher(self, preset: str) -> list[str]:
        emulators = {"aarch64": "qemu-aarch64", "armv7": "qemu-arm", "release": f"qemu-{platform.machine()}"}
        if preset not in emulators:
            raise Failure(Status.BAD_INPUT, f"qemu runs the presets {', '.join(emulators)}, but not {preset}")
        qemu = require_program(emulators[preset], "install it (Debian: apt install qemu-user)")
        listing = subprocess.run([qemu, "-cpu", "help"], capture_output=True, text=True).stdout
        # qemu would exit with 1, which reads as "the models differ".
        if self.cpu.split(",")[0] not in listing.split():
            raise Failure(Status.BAD_INPUT, f"{emulators[preset]} has no CPU '{self.cpu}'; see its -cpu help")
        return [qemu, "-cpu", self.cpu]


def connect(description: str, ssh_config: Path | None) -> Target:
    kind, _, detail = description.partition(":")
    if kind == "adb":
        return Adb(detail)
    if kind == "ssh" and detail:
        return Ssh(detail, ssh_config)
    if kind == "qemu":
        return Qemu(detail)
    raise Failure(Status.BAD_INPUT, f"the target '{description}' is not adb[:SERIAL], ssh:HOST or qemu[:CPU]")

"""A folder on the device that lasts for one job."""

import shlex
import sys
import tempfile
import uuid
from pathlib import Path

from .failure import Failure, Status
from .targets import Target

CANNOT_EXECUTE = (126, 127)


class Workspace:
    """Programs run in this folder. What they leave in its results/ can be fetched."""

    def __init__(self, target: Target, parent: str, launcher: list[str]) -> None:
        self.target = target
        self.launcher = launcher
        self.folder = f"{parent if parent.startswith('/') else './' + parent}/nnfold-{uuid.uuid4().hex[:12]}"
        self.log = ""
        self.pushed = 0

    def __enter__(self) -> "Workspace":
        self.target.ask("make a folder", f"mkdir -m 700 {shlex.quote(self.folder)}")
        return self

    def __exit__(self, *exception: object) -> None:
        # Neither ssh nor every adb ends a program when the connection closes.
        folder = shlex.quote(self.folder)
        try:
            self.target.ask("clean up", f'[ -s {folder}/pid ] && kill "$(cat {folder}/pid)"; rm -rf {folder}')
        except Failure as failure:
            print(f"device: {self.folder} is left on the device: {failure}", file=sys.stderr)

    def ask(self, action: str, script: str) -> str:
        return self.target.ask(action, f"cd {shlex.quote(self.folder)} && {script}")

    def install(self, programs: list[Path]) -> None:
        for program in programs:
            self.target.push(program, f"{self.folder}/{program.name}")
        names = shlex.join(program.name for program in programs)
        self.ask("install the programs", f"chmod 700 {names} && mkdir results tmp")

    def push(self, file: Path) -> str:
        """Returns the path for programs to use. Files from different folders may share a name."""
        self.pushed += 1
        name = f"{self.pushed}-{file.name}"
        self.target.push(file, f"{self.folder}/{name}")
        return name

    def run(self, program: str, *arguments: str, echo: bool = True) -> int:
        variables = 'TMPDIR="$PWD/tmp" TEST_TMPDIR="$PWD/tmp"' + " NNFOLD_EMULATED=1" * self.target.emulated
        command = shlex.join([*self.launcher, f"./{program}", *arguments])
        reply = self.target.shell(
            f"cd {shlex.quote(self.folder)} || exit 127; "
            f"{variables} {command} & echo $! > pid; wait $!; status=$?; rm -f pid; exit $status",
            echo,
        )
        self.log += reply.output
        if reply.status in CANNOT_EXECUTE:
            hint = "\nEither the ABI is another (--preset), or the folder forbids programs (--remote-dir)."
            raise self.target.failure(f"start {program}", reply.output.strip() + hint)
        if reply.status == Status.BAD_INPUT:
            failure = self.target.failure(f"run {program}", reply.output)
            if failure.status == Status.DISK_FULL:
                raise failure
        return reply.status

    def fetch(self, names: dict[str, Path]) -> list[Path]:
        """Brings back those of the results that exist. Earlier files are replaced only once all have come."""
        listing = self.ask("list the results", 'cd results && for f in *; do wc -c "$f" || :; done')
        sizes = {words[-1]: words[0] for words in map(str.split, listing.splitlines()) if len(words) == 2}
        present = {name: path for name, path in names.items() if name in sizes}
        if not present:
            return []
        with tempfile.TemporaryDirectory(prefix=".nnfold-", dir=next(iter(present.values())).parent) as stage:
            for name in present:
                self.target.pull(f"{self.folder}/results/{name}", Path(stage, name))
                size = Path(stage, name).stat().st_size
                if str(size) != sizes[name]:
                    raise self.target.failure(f"pull {name}", f"got {size} bytes and not {sizes[name]}")
            return [Path(stage, name).replace(path) for name, path in present.items()]

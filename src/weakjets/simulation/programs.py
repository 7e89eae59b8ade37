"""Finding the external programs, and running them as subprocesses."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from weakjets.aliases import PathLike
from weakjets.errors import WeakjetsError

HERWIG, DELPHES = "Herwig", "DelphesSTDHEP"
_CONDA_PACKAGES = {HERWIG: "herwig=7.3", DELPHES: "delphes=3.5"}
_QUOTED_LINE_COUNT = 8


def find_program(name: str) -> Path:
    """Return the resolved path of a program on the PATH, or raise how to install it."""
    path = shutil.which(name)
    if path is None:
        raise WeakjetsError(
            f"the program {name} is not on the PATH. Run Snakemake with `--sdm conda`, or install "
            f"it with `micromamba create -p DIRECTORY -c conda-forge {_CONDA_PACKAGES[name]}` and "
            "append DIRECTORY/bin to the PATH."
        )
    return Path(path).resolve()


@dataclass(frozen=True)
class RunningProgram:
    """A subprocess whose standard output and standard error go to a temporary file.

    Attributes:
        name: The name of the program.
        process: The subprocess.
        output_file: The file that receives its output.
    """

    name: str
    process: subprocess.Popen[bytes]
    output_file: IO[bytes]

    def read_output(self) -> str:
        """Wait until the program exits, and return what it printed."""
        self.process.wait()
        self.output_file.seek(0)
        return self.output_file.read().decode(errors="replace")

    def build_error(self) -> WeakjetsError:
        """Wait until the program exits, and return an error that quotes its last lines."""
        lines = [line.strip() for line in self.read_output().splitlines() if line.strip()]
        return WeakjetsError(
            f"{self.name} failed with exit status {self.process.returncode}:\n"
            + "\n".join(lines[-_QUOTED_LINE_COUNT:])
        )


@contextmanager
def start_program(
    name: str, arguments: Sequence[PathLike], **options: Any
) -> Iterator[RunningProgram]:
    """Start a program with the `options` of `Popen`, and kill it if it outlives the context."""
    command = [find_program(name), *arguments]
    options.setdefault("stdin", subprocess.DEVNULL)
    with (
        tempfile.TemporaryFile() as output_file,
        subprocess.Popen(
            command, stdout=output_file, stderr=subprocess.STDOUT, bufsize=0, **options
        ) as process,
    ):
        try:
            yield RunningProgram(name, process, output_file)
        finally:
            process.kill()


def run_program(
    name: str, arguments: Sequence[PathLike], input_blocks: Iterable[bytes] = (), **options: Any
) -> str:
    """Run a program with `input_blocks` piped to its standard input, and return its output."""
    with start_program(name, arguments, stdin=subprocess.PIPE, **options) as program:
        assert program.process.stdin is not None
        try:
            with open(program.process.stdin.fileno(), "wb", closefd=False) as pipe:
                pipe.writelines(input_blocks)
        except BrokenPipeError:
            raise program.build_error() from None
        program.process.stdin.close()
        if program.process.wait():
            raise program.build_error()
        return program.read_output()

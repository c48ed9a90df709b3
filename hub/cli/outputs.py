"""The file that `-o` names."""

from collections.abc import Collection, Iterable
from pathlib import Path

from hub.cli.terminal import printable
from hub.core.errors import InvalidRequest


def check_output(output: Path, inputs: Iterable[Path | str], kinds: Collection[str] = ()) -> None:
    """Before any work is done. `kinds` are the endings that it may have, if not any."""
    if output.is_dir() or not output.parent.is_dir():
        raise InvalidRequest(f"{output} cannot be written. Name a file in a folder that exists.")
    if output.exists() and any(isinstance(file, Path) and file.exists() and output.samefile(file) for file in inputs):
        raise InvalidRequest(f"{output} is one of the files to read. Name another for the output.")
    if kinds and output.suffix.lower() not in kinds:
        raise InvalidRequest(f"{output} is of no kind that can be written. End its name with {', '.join(kinds)}.")


def write_output(output: Path, text: str) -> None:
    """What cannot be written is printed, so that long work is not lost."""
    try:
        output.write_bytes(text.encode(errors="replace"))
    except OSError as error:
        print(printable(text), end="")
        raise InvalidRequest(
            f"{output} cannot be written ({error.strerror}), so what was read is on stdout."
        ) from error

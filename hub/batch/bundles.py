"""Files that came together, in an archive or an upload. A table among them reaches no other file."""

import re
import unicodedata
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from hub.batch.cases import Case, Location, files_under, table_cases
from hub.batch.tables import TABLE_SUFFIXES, NoHeader
from hub.core.errors import InvalidRequest, StorageError, TooLarge
from hub.core.units import counted, format_bytes
from hub.media.limits import MAX_FILE_BYTES
from hub.media.office import unpacked_size
from hub.media.source import Source

_LOST_IN_UPLOAD = re.compile(r'[<>:"|?*`$!{}]')


def unpack(archive: Path, folder: Path) -> None:
    source = Source.checked(archive, None, MAX_FILE_BYTES)
    if unpacked_size(source) > MAX_FILE_BYTES:
        raise TooLarge(f"{source.name} unpacks to over {format_bytes(MAX_FILE_BYTES)}. Unpack it, and name the folder.")
    try:
        with zipfile.ZipFile(archive) as opened:
            opened.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise source.damaged() from error
    except RuntimeError as error:
        raise InvalidRequest(f"{source.name} is locked with a password. Save a copy without one.") from error
    except OSError as error:
        raise StorageError(f"{source.name} cannot be unpacked: {error.strerror}.") from error


def bundled_cases(folder: Path, remarks: list[str]) -> list[Case]:
    """Those of its tables of cases; or if it has none, one for each file."""
    files, cases, tables = list(files_under(folder)), list[Case](), set[Path]()
    for table in (file for file in files if file.suffix.lower() in TABLE_SUFFIXES):
        try:
            finder = _Finder(folder, table, files)
            cases += map(finder.unambiguous, table_cases(table, finder.locate, remarks))
            tables.add(table)
        except NoHeader as other:
            remarks.append(f"{other} So it is not read as a table of cases.")
    if not tables:
        return [Case.of_file(file, file.relative_to(folder).as_posix()) for file in files]
    used = tables.union(file for case in cases for file in case.files)
    if unused := [file for file in files if file not in used]:
        remarks.append(f"Left out, since no row names them: {counted(len(unused), 'file')}, such as {unused[0].name}.")
    return cases


class _Finder:
    """An upload loses its folders, so a path that leads to no file means the one that ends alike."""

    def __init__(self, root: Path, table: Path, files: Sequence[Path]) -> None:
        self._root, self._folder = root, table.parent
        self._by_name = defaultdict(list)
        self._asked_as: defaultdict[Location, set[str]] = defaultdict(set)
        for file in files:
            self._by_name[_folded(file.name)].append(file)

    def locate(self, name: str) -> Location:
        path = PureWindowsPath(name)  # It takes either slash.
        named = self._by_name.get(_folded(path.name), [])
        found = [file for file in named if file == self._folder.joinpath(*path.parts)]
        found = found or [file for file in named if self._ends_alike(file, path)]
        if not found:
            raise InvalidRequest(f"{name} did not come with the table. Add it to the files.")
        if len(found) > 1:
            raise InvalidRequest(f"Several files are named {path.name}. Write its path from the table's folder.")
        if found[0].parent == self._folder:
            self._asked_as[found[0]].add(_folded(path.as_posix()))
        return found[0]

    def _ends_alike(self, file: Path, path: PureWindowsPath) -> bool:
        own = file.relative_to(self._folder if file.is_relative_to(self._folder) else self._root).parts
        asked = [part for part in path.parts if part != ".."]
        return all(_folded(one) == _folded(other) for one, other in zip(own[::-1], asked[::-1], strict=False))

    def unambiguous(self, case: Case) -> Case:
        """cats/1.png and dogs/1.png are not both the one 1.png that came."""
        for paths in (self._asked_as[file] for file in case.files):
            if len(paths) > 1:
                both = " and ".join(sorted(paths)[:2])
                problem = f"{both} cannot be told apart without their folders. Send the folders in a zip."
                return replace(case, files=(), problem=problem)
        return case


def _folded(name: str) -> str:
    return _LOST_IN_UPLOAD.sub("", unicodedata.normalize("NFC", name).casefold())

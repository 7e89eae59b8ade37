"""Resolving a sample's location to files. This module imports no array library."""

import fnmatch
import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from weakjets.aliases import PathLike
from weakjets.config.sources import Format, SourceConfig
from weakjets.errors import WeakjetsError
from weakjets.io.locations import connect_filesystem, is_url

Location = PathLike | Sequence[PathLike]

FORMAT_BY_SUFFIX: dict[str, Format] = {
    "root": "root",
    "parquet": "parquet",
    "pq": "parquet",
    "npz": "energyflow",
    "hepmc": "hepmc",
    "hepmc2": "hepmc",
    "hepmc3": "hepmc",
    "h5": "hdf5",
    "hdf5": "hdf5",
    "csv": "csv",
    "tsv": "csv",
}
LIST_SUFFIXES = (".txt", ".list", ".lst")
MAX_LIST_BYTES = 50_000_000

# Grid tools append an attempt number, as in `x.root.1`.
_SUFFIX = re.compile(r"\.(\w+?)(\.(?:gz|bz2|xz|zst|zstd))?(?:\.\d+)?$")
_TREE_SUFFIX = re.compile(r"(.+\.root(?:\.\d+|\*)?):([^:]+)", re.IGNORECASE)
_WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class InputFile:
    """One file of a sample. `str(file)` is a location that resolves to it again.

    Attributes:
        path: A local path, or a URL.
        tree: The tree that the location named, as in `file.root:tree`.
    """

    path: str
    tree: str | None = None

    def __str__(self) -> str:
        return self.path if self.tree is None else f"{self.path}:{self.tree}"

    def to_absolute(self) -> "InputFile":
        """Return the same file under a path that does not depend on the working directory."""
        return self if is_url(self.path) else InputFile(str(Path(self.path).absolute()), self.tree)

    def read_signature(self) -> tuple[int, ...]:
        """Return the size in bytes, then the times at which a local file last changed."""
        if is_url(self.path):
            filesystem, path = connect_filesystem(self.path)
            try:
                return (int(filesystem.size(path)),)
            except OSError as error:
                raise WeakjetsError(f"cannot reach {self.path}: {error}") from error
        status = Path(self.path).stat()
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def detect_format(path: str) -> Format | None:
    """Return the format that the suffix of `path` stands for, if any."""
    name = path.partition("?")[0] if is_url(path) else path
    match = _SUFFIX.search(name.lower())
    if match is None:
        return None
    file_format = FORMAT_BY_SUFFIX.get(match[1])
    return file_format if match[2] is None or file_format in ("hepmc", "csv") else None


def find_files(location: Location, source: SourceConfig) -> list[InputFile]:
    """Return the files of a sample, each once, in a reproducible order.

    Args:
        location: A file, directory, pattern, URL, `file.root:tree` or text file that lists such
            entries; or a sequence of these.
        source: Its `format`, if set, admits files with any suffix.
    """
    entries = [location] if isinstance(location, str | os.PathLike) else location
    if not isinstance(entries, Sequence) or not all(
        isinstance(entry, str | os.PathLike) for entry in entries
    ):
        raise WeakjetsError(
            f"a sample's location must be a path or a list of paths, not {type(location).__name__}"
        )
    files: list[InputFile] = []
    for entry in [os.fspath(entry) for entry in entries]:
        if entry.lower().endswith(LIST_SUFFIXES) and _is_file_list(entry, source):
            files += _expand_file_list(entry, source)
        else:
            files += _expand_entry(entry, source)
    if not files:
        raise WeakjetsError(f"the sample {location!r} lists no files")
    # A symbolic link to a file that is also listed would count its jets twice.
    unique: dict[tuple[str, str | None], InputFile] = {}
    for file in files:
        target = file.path if is_url(file.path) else os.path.realpath(file.path)
        unique.setdefault((target, file.tree), file)
    return list(unique.values())


def _is_file_list(path: str, source: SourceConfig) -> bool:
    """Return whether a text file lists files, and is not itself data in a text format."""
    if is_url(path) or not Path(path).is_file():
        return False
    if source.format not in ("csv", "hepmc"):
        return True
    with Path(path).open(encoding="utf-8-sig", errors="replace") as stream:
        first_entry = next(filter(None, map(_strip_comment, stream)), "")
    return detect_format(first_entry) is not None


def _strip_comment(line: str) -> str:
    return re.sub(r"(^|\s)#.*", "", line).strip().strip("\"'")


def _expand_file_list(path: str, source: SourceConfig) -> list[InputFile]:
    if (size := Path(path).stat().st_size) > MAX_LIST_BYTES:
        raise WeakjetsError(f"the file list {path} has {size} bytes; the limit is {MAX_LIST_BYTES}")
    files = []
    lines = Path(path).read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for line_number, entry in enumerate(map(_strip_comment, lines), start=1):
        if not entry:
            continue
        # A relative entry is looked up beside the list, then in the working directory.
        beside_list = entry if is_url(entry) else str(Path(path).parent / os.path.expanduser(entry))
        try:
            try:
                files += _expand_entry(beside_list, source)
            except WeakjetsError:
                files += _expand_entry(entry, source)
        except WeakjetsError as error:
            raise WeakjetsError(
                f"{path} is read as a list of files, and in line {line_number}, {error}. "
                "If it holds jets or events, set `format`."
            ) from None
    return files


def _expand_entry(entry: str, source: SourceConfig) -> list[InputFile]:
    tree = None
    if (match := _TREE_SUFFIX.fullmatch(entry)) and not os.path.exists(entry):
        entry, tree = match.groups()
    paths = _expand_url(entry, source) if is_url(entry) else _expand_path(entry, source)
    if not paths:
        raise WeakjetsError(f"{entry[:300]} matches no file")
    return [InputFile(path, tree) for path in paths]


def _expand_path(entry: str, source: SourceConfig) -> list[str]:
    entry = os.path.expanduser(entry)
    if not entry or "\0" in entry:
        return []
    paths = []
    for match in sorted(_match_pattern(entry)):
        if os.path.isdir(match):
            paths += _filter_directory(_list_directory(match), source)
        else:
            paths.append(match)
    if not paths and os.path.isdir(entry):
        raise WeakjetsError(f"{entry} holds no jet or event files")
    return paths


def _match_pattern(pattern: str) -> list[str]:
    """Expand a glob pattern, in which a component that exists as written is taken literally."""
    if os.path.lexists(pattern):
        return [pattern]
    parent, name = os.path.split(pattern.rstrip(os.sep))
    if not _WILDCARD.search(pattern):
        return []
    matches = []
    for directory in _match_pattern(parent) if parent else [""]:
        literal = os.path.join(directory, name)
        if os.path.lexists(literal):
            matches.append(literal)
        elif name == "**":
            matches += glob.glob(os.path.join(glob.escape(directory or "."), "**/"), recursive=True)
        else:
            matches += glob.glob(os.path.join(glob.escape(directory), name))
    return matches


def _list_directory(directory: str) -> list[str]:
    paths = []
    visited = set()
    for parent, subdirectories, names in os.walk(directory, followlinks=True):
        visited.add(os.path.realpath(parent))
        # CRAB keeps the partial output of failed jobs under `failed`.
        subdirectories[:] = [
            name
            for name in subdirectories
            if not name.startswith(".")
            and name != "failed"
            and os.path.realpath(os.path.join(parent, name)) not in visited
        ]
        paths += [os.path.join(parent, name) for name in names if not name.startswith(".")]
    return paths


def _filter_directory(paths: Sequence[str], source: SourceConfig) -> list[str]:
    """Return the data files among the `paths` of a directory."""
    by_format: dict[Format | None, list[str]] = {}
    for path in sorted(paths):
        by_format.setdefault(detect_format(path), []).append(path)
    if source.format is not None:
        return by_format.get(source.format, sorted(paths))
    by_format.pop(None, None)
    if len(by_format) > 1:
        # A CSV file beside files of another format is a table of metadata.
        by_format.pop("csv", None)
    return sorted(path for group in by_format.values() for path in group)


def _expand_url(url: str, source: SourceConfig) -> list[str]:
    has_wildcard = _WILDCARD.search(url.partition("?")[0].split("/", 3)[-1]) is not None
    if not has_wildcard and (detect_format(url) is not None or url.startswith("http")):
        return [url]
    filesystem, path = connect_filesystem(url)
    try:
        if has_wildcard:
            matches = sorted(filesystem.glob(path))
        elif filesystem.isdir(path):
            matches = _filter_directory(filesystem.find(path), source)
        else:
            return [url]
    except OSError as error:
        raise WeakjetsError(f"cannot list {url}: {error}") from error
    prefix = url.rstrip("/").removesuffix(path.rstrip("/"))
    return [prefix + match for match in matches]


def find_file_set(path: str, source: SourceConfig) -> str | None:
    """Return the key of `source.cross_sections` that matches the file or one of its directories."""
    full_path = path if is_url(path) else os.path.abspath(path)
    keys = [
        key
        for key in source.cross_sections
        if fnmatch.fnmatchcase(f"/{full_path}/", f"*/{os.path.normpath(key).strip('/')}/*")
        or fnmatch.fnmatchcase(f"{full_path}/", f"{key.rstrip('/')}/*")
    ]
    if len(keys) > 1:
        raise WeakjetsError(f"{path} matches several keys of cross_sections: {', '.join(keys)}")
    return keys[0] if keys else None


def group_files(files: Sequence[InputFile], source: SourceConfig) -> list[tuple[InputFile, ...]]:
    """Return the smallest groups of `files` that can be read independently of each other.

    Files stay together only where their weights are normalised by a sum over all of them.
    """
    groups: dict[object, list[InputFile]] = {}
    for file in files:
        key = find_file_set(file.path, source)
        needs_sum = key is not None and source.cross_sections[key].sum_of_weights is None
        groups.setdefault(key if needs_sum else file, []).append(file)
    return [tuple(group) for group in groups.values()]

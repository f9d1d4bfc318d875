"""From what a person names (a file, folder, zip or release) to the ratings file and its text."""

import contextlib
import difflib
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

from recsim_resr.data.cache import ZIP_ERRORS
from recsim_resr.data.download import RELEASES, fetch_release
from recsim_resr.errors import UserError

Entry = Path | zipfile.Path

MAX_FILE_BYTES = 1 << 30
_RATINGS_NAMES = ("u.data", "ratings.dat", "ratings.csv")
_TABLE_SUFFIXES = (".csv", ".tsv", ".dat")
_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".gz", ".npy", ".npz")


@contextlib.contextmanager
def ratings_file(source: str | Path) -> Iterator[Entry]:
    """The ratings file of a source. It and its neighbours can be read until the block ends."""
    if not str(source):
        raise UserError("The path of the ratings is empty.")
    path = Path(source).expanduser()
    with contextlib.ExitStack() as stack:
        with _reading(path):
            entry = _locate(path, stack)
        yield entry


def read_lines(file: Entry, encoding: str = "utf-8-sig") -> io.TextIOWrapper:
    with _reading(file):
        size = file.stat().st_size if isinstance(file, Path) else _unpacked_size(file)
        if size > MAX_FILE_BYTES:
            raise UserError(f"{file} holds {size:,} bytes; the limit is {MAX_FILE_BYTES:,}.")
        content = file.read_bytes()
    try:
        content.decode(encoding)  # Whole, since a stream's error does not tell the line.
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{file}, line {line}: this is not UTF-8 text. Save the table as 'CSV UTF-8'."
        ) from error
    return io.TextIOWrapper(io.BytesIO(content), encoding=encoding)


def _unpacked_size(file: zipfile.Path) -> int:
    return file.root.getinfo(file.at).file_size


@contextlib.contextmanager
def _reading(file: Entry) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, *ZIP_ERRORS) as error:  # RuntimeError: the zip has a password.
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read {file}: {cause}.") from error


def _locate(path: Path, stack: contextlib.ExitStack) -> Entry:
    if not path.exists():
        name = str(path).lower()
        if name not in RELEASES:
            nearest = difflib.get_close_matches(name, RELEASES, n=1)
            hint = f" The nearest MovieLens release is '{nearest[0]}'." if nearest else ""
            raise UserError(f"{path}: no such file or folder.{hint}")
        path = fetch_release(name)
    if path.is_dir():
        return _search(path)
    if path.suffix.lower() == ".zip":
        with _reading(path):
            return _search(zipfile.Path(stack.enter_context(zipfile.ZipFile(path))))
    if path.suffix.lower() in _OTHER_FORMATS:
        raise UserError(f"{path}: ratings are read from text, not {path.suffix}. Save them as CSV.")
    return path


def _search(folder: Entry) -> Entry:
    """Zips hold a release one folder down, and unpacking one often adds another."""
    entries = _visible(folder)
    folders = [entry for entry in entries if entry.is_dir()]
    files = [entry for entry in entries if entry.is_file()]
    found = [file for file in files if file.name.lower() in _RATINGS_NAMES]
    found = found or [file for file in files if file.name.lower().endswith(_TABLE_SUFFIXES)]
    if len(found) == 1:
        return found[0]
    if not found and len(folders) == 1:
        return _search(folders[0])
    choices = ", ".join(sorted(entry.name for entry in found or folders)[:8])
    raise UserError(
        f"{folder} should hold one ratings file ({', '.join(_RATINGS_NAMES)} or a single table)."
        + (f" Pass the path of the one you mean: {choices}." if choices else " It holds none.")
    )


def _visible(folder: Entry) -> list[Entry]:
    entries: list[Entry] = list(folder.iterdir())
    return [entry for entry in entries if not entry.name.startswith((".", "__MACOSX"))]

"""The cells of a ratings table, checked, and with the line of each kept for messages."""

import array
import csv
import dataclasses
import itertools
import re
import warnings
from collections.abc import Collection
from typing import NoReturn

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from recsim_resr.data.layout import Layout, find_layout, split_rows
from recsim_resr.data.sources import Entry, read_lines
from recsim_resr.errors import UserError

_LAYOUT_LINES = 100
MAX_CELL_CHARACTERS = 500
_WHOLE_FLOAT = re.compile(r"\d+\.0")


@dataclasses.dataclass(frozen=True)
class Column:
    """Row r holds `texts[codes[r]]`. Texts are distinct, in order of first appearance."""

    file: str
    role: str
    codes: np.ndarray
    texts: list[str]
    lines: np.ndarray

    def refuse(self, code: int | np.integer, cause: str) -> NoReturn:
        line = self.lines[np.argmax(self.codes == code)]
        shown = f" {self.texts[code][:60]!r}" if self.texts[code] else ""
        raise UserError(f"{self.file}, line {line}: the {self.role}{shown} {cause}.")

    def numbers(self) -> np.ndarray:
        numbers = self._distinct_numbers()
        unreadable = ~(np.abs(numbers) <= np.finfo(np.float32).max)
        if unreadable.any():
            self.refuse(unreadable.argmax(), "is not a number such as 4 or 3.5")
        return numbers[self.codes]

    def times(self) -> np.ndarray:
        """Numbers as they stand, and dates as seconds since 1970."""
        if np.isfinite(self._distinct_numbers(1)).all():
            return self.numbers()
        with warnings.catch_warnings(action="ignore"):  # pandas warns of the day-first guess.
            guesses = [guess_datetime_format(self.texts[0], dayfirst=way) for way in (False, True)]
        iso = self._seconds("ISO8601")
        readings = [self._seconds(form) for form in guesses if form] if np.isnan(iso[0]) else []
        readings = readings or [iso]
        whole = [seconds for seconds in readings if not np.isnan(seconds).any()]
        if not whole:
            furthest = max(np.isnan(seconds).argmax() for seconds in readings)
            self.refuse(
                furthest, "is not a number without separators, or a date such as 2024-01-31"
            )
        if (disputed := whole[0] != whole[-1]).any():
            self.refuse(disputed.argmax(), "could be day or month first; write it as YYYY-MM-DD")
        return whole[0][self.codes]

    def _seconds(self, form: str) -> np.ndarray:
        dates = pd.to_datetime(self.texts, format=form, errors="coerce", utc=True)
        return (dates - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy()

    def _distinct_numbers(self, count: int | None = None) -> np.ndarray:
        # A comma before three digits may group thousands, so only shorter decimals pass.
        texts = pd.Series(self.texts[:count]).str.replace(r",(\d\d?)$", r".\1", regex=True)
        return pd.to_numeric(texts, errors="coerce").to_numpy(np.float64)


def read_table(file: Entry) -> dict[str, Column]:
    """The columns by role: user, item, and those of rating, time and title that are there."""
    stream = read_lines(file)
    layout = find_layout(str(file), list(itertools.islice(stream, _LAYOUT_LINES)))
    stream.seek(0)
    reader = split_rows(itertools.islice(stream, layout.header_line, None), layout.separator)
    seen: dict[str, dict[str, int]] = {role: {} for role in layout.columns}
    codes = {role: array.array("i") for role in layout.columns}
    targets = [(at, seen[role], codes[role].append) for role, at in layout.columns.items()]
    starts, next_line = array.array("i"), layout.header_line + 1
    try:
        for cells in reader:
            line, next_line = next_line, layout.header_line + reader.line_num + 1
            if len(cells) != layout.width or not cells[0].strip():
                if not "".join(cells).strip():
                    continue
                _check_width(f"{file}, line {line}", cells, layout)
            starts.append(line)
            for at, known, append in targets:
                append(known.setdefault(cells[at].strip(), len(known)))
    except csv.Error as error:
        raise UserError(f"{file}, line {next_line}: check the quotes ({error}).") from error
    if not starts:
        raise UserError(f"{file} has no rows below its header on line {layout.header_line}.")
    lines = np.asarray(starts)
    table = {
        role: Column(str(file), role, np.asarray(codes[role]), _texts(role, seen[role]), lines)
        for role in layout.columns
    }
    _check_cells(table, layout)
    return table


def _texts(role: str, distinct: Collection[str]) -> list[str]:
    """A column of ids that pandas wrote as floats, 953.0 for 953, gets its own ids back."""
    if role in ("user", "item") and all(map(_WHOLE_FLOAT.fullmatch, distinct)):
        return [text.removesuffix(".0") for text in distinct]
    return list(distinct)


def _check_width(place: str, cells: list[str], layout: Layout) -> None:
    if len(cells) <= max(layout.columns.values()) or "".join(cells[layout.width :]).strip():
        raise UserError(f"{place}: expected {layout.width} fields, found {len(cells)}.")


def _check_cells(table: dict[str, Column], layout: Layout) -> None:
    for role, column in table.items():
        if role != "title" and "" in column.texts:
            column.refuse(column.texts.index(""), "is missing")
        # NumPy gives every string of an array the room of the longest.
        if len(longest := max(column.texts, key=len)) > MAX_CELL_CHARACTERS:
            column.refuse(column.texts.index(longest), f"is over {MAX_CELL_CHARACTERS} characters")
    for role in ("user", "item"):
        column = table[role]
        for code, text in enumerate(column.texts):
            if "\n" in text:
                column.refuse(code, "runs over several lines; check the quotes")
            if layout.header and text.lstrip("\ufeff") == layout.header[layout.columns[role]]:
                column.refuse(code, "repeats the header; remove that line")

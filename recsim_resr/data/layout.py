"""What the first lines of a ratings table say: its separator, its header and its columns."""

import csv
import dataclasses
import logging
import re
from collections.abc import Iterable
from typing import Any

from recsim_resr.errors import UserError

logger = logging.getLogger("recsim_resr")

# Commas and spaces come last, since they also occur inside numbers, dates and names.
_SEPARATORS = ("::", "\t", ";", ",", "|", " ")
_NAMES = {
    "user": "user uid username customer member reviewer visitor",
    "item": "item iid movie film product book song track article isbn asin",
    "rating": "rating ratings score stars value bookrating userrating liked label",
    "time": "timestamp time datetime date ts ratedat createdat",
    "title": "title movietitle itemtitle filmtitle booktitle itemname productname",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+")
_TIME = re.compile(r"\d{9,}(\.\d+)?$|\d+[-/.]\w+[-/.]\d+")
_HEADER_HINT = "Name the columns in a header: user, item, and optionally rating and time."

Rows = list[tuple[int, list[str]]]


@dataclasses.dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    columns: dict[str, int]
    header_line: int = 0
    header: tuple[str, ...] = ()


def split_rows(lines: Iterable[str], separator: str, *, strict: bool = True) -> Any:
    """A `csv.reader` that also takes `::`, whose files know no quoting."""
    if separator == "::":
        lines = (line.replace("::", "\x1f") for line in lines)
        return csv.reader(lines, delimiter="\x1f", quoting=csv.QUOTE_NONE)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def find_layout(name: str, lines: list[str]) -> Layout:
    if any("\0" in line for line in lines):
        raise UserError(f"{name}: this is not UTF-8 text. Save the table as 'CSV UTF-8'.")
    splits = {separator: _filled_rows(lines, separator) for separator in _SEPARATORS}
    if not splits[","]:
        raise UserError(f"{name} has no rows.")
    for separator, rows in splits.items():
        for index, (_, cells) in enumerate(rows):
            if {"user", "item"} <= set(map(_role, cells)) and _splits_most(rows[index:]):
                return _from_header(name, separator, rows, index)
    for separator, rows in splits.items():
        if _splits_most(rows):
            return _from_positions(name, separator, rows)
    raise UserError(
        f"{name}, line {splits[','][0][0]}: expected a user and an item, "
        "separated by a tab, comma, semicolon or '::'."
    )


def _filled_rows(lines: list[str], separator: str) -> Rows:
    rows = []
    for number, line in enumerate(lines, start=1):
        cut = line[: csv.field_size_limit()]
        cells = [cell.strip() for cell in next(split_rows([cut], separator, strict=False), [])]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append((number, cells))
    return rows


def _splits_most(rows: Rows) -> bool:
    return 2 * sum(len(cells) > 1 for _, cells in rows) > len(rows)


def _role(cell: str) -> str | None:
    name = re.sub(r"[\W_]", "", cell.lower().partition(":")[0])  # RecBole writes user_id:token.
    return _ROLES.get(name) or _ROLES.get(name.removesuffix("id"))


def _from_header(name: str, separator: str, rows: Rows, index: int) -> Layout:
    line, header = rows[index]
    for above, cells in rows[:index]:
        if len(cells) == len(header) and _NUMBER.fullmatch(cells[-1]) and len(cells) > 2:
            raise UserError(f"{name}, line {above}: a row stands above the header on line {line}.")
    if index:
        logger.warning("%s: skipped the text above the header on line %d.", name, line)
    columns = {}
    for role in _NAMES:
        matches = [at for at, cell in enumerate(header) if _role(cell) == role]
        ids = [at for at in matches if header[at].lower().endswith("id")]
        exact = [at for at in matches if header[at].lower() == role]
        if len(matches) > 1 and role != "time":  # A date beside a time of day is no choice.
            matches = ids or exact or matches
        if len(matches) > 1:
            raise UserError(
                f"{name}, line {line}: both {header[matches[0]]!r} and {header[matches[1]]!r} "
                f"could be the {role} column. Rename or remove one."
            )
        if matches:
            columns[role] = matches[0]
    if unused := [cell for at, cell in enumerate(header) if cell and at not in columns.values()]:
        effect = "" if "rating" in columns else " None is named 'rating', so every row is a like."
        logger.warning("%s: ignored the columns %s.%s", name, unused, effect)
    return Layout(separator, len(header), columns, line, tuple(header))


def _from_positions(name: str, separator: str, rows: Rows) -> Layout:
    line, first = rows[0]
    words_above_numbers = len(rows) > 2 and any(
        not re.search(r"\d", cell)
        and all(len(cells) > at and _NUMBER.fullmatch(cells[at]) for _, cells in rows[1:])
        for at, cell in enumerate(first[:2])
    )
    if len(first) < 2 or words_above_numbers or any(map(_role, first)):
        raise UserError(
            f"{name}, line {line}: cannot tell the user and item columns from {first}. "
            + _HEADER_HINT
        )
    if len(first) > 4:
        raise UserError(f"{name}, line {line}: {len(first)} columns, no header. {_HEADER_HINT}")
    roles = ["user", "item", "rating", "time"][: len(first)]
    if len(first) == 3 and _TIME.match(first[2]):
        roles[2] = "time"
    logger.info("%s has no header; reading its columns as %s.", name, ", ".join(roles))
    return Layout(separator, len(first), {role: at for at, role in enumerate(roles)})

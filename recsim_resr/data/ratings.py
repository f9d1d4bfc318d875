"""The one reader of ratings: MovieLens releases and people's own tables."""

import dataclasses
import logging
from pathlib import Path

import numpy as np
import pandas as pd

from recsim_resr.data.movielens import Films, read_films, read_people
from recsim_resr.data.sources import ratings_file
from recsim_resr.data.table import Column, read_table

logger = logging.getLogger("recsim_resr")


@dataclasses.dataclass(frozen=True, eq=False)
class Ratings:
    """One row per (user, item) pair, in file order.

    `users` and `items` index `user_ids` and `item_ids`, which are in order of first appearance.
    """

    users: np.ndarray
    items: np.ndarray
    values: np.ndarray | None
    times: np.ndarray | None
    user_ids: np.ndarray
    item_ids: np.ndarray
    titles: np.ndarray | None = None
    films: Films | None = None
    people: pd.DataFrame | None = None

    @property
    def liked(self) -> np.ndarray:
        """Above 3 of 5 stars, or the middle of another scale. Without ratings, every row."""
        if self.values is None:
            return np.ones(len(self.users), bool)
        return self.values > _like_threshold(self.values)


def read_ratings(source: str | Path) -> Ratings:
    """Reads a ratings table, a MovieLens folder or zip, or a release by name, such as `ml-100k`."""
    with ratings_file(source) as file:
        table = read_table(file)
        user_ids, item_ids = np.array(table["user"].texts), np.array(table["item"].texts)
        films, people = read_films(file, item_ids), read_people(file, user_ids)
    values = _values(table["rating"]) if "rating" in table else None
    times = table["time"].times() if "time" in table else None
    kept = _latest_of_each_pair(table["user"], table["item"], times)
    return Ratings(
        users=table["user"].codes[kept],
        items=table["item"].codes[kept],
        values=None if values is None else values[kept],
        times=None if times is None else times[kept],
        user_ids=user_ids,
        item_ids=item_ids,
        titles=films.titles if films else _titles(table),
        films=films,
        people=people,
    )


def _is_five_star(values: np.ndarray) -> bool:
    return values.min() >= 0 and 3 < values.max() <= 5


def _like_threshold(values: np.ndarray) -> float:
    if _is_five_star(values):
        return 3.0
    low, high = float(values.min()), float(values.max())
    return (low + high) / 2 if low < high else -np.inf


def _values(column: Column) -> np.ndarray:
    values = column.numbers().astype(np.float32)
    if _is_five_star(values):
        return values
    threshold = _like_threshold(values)
    if threshold == -np.inf:
        logger.warning("%s: all ratings are equal, so every row is a like.", column.file)
        return values
    share = np.mean(values > threshold)
    # One typing slip, or a long tail of counts, would otherwise set the scale for everyone.
    if len(np.unique(values)) > 2 and not 0.01 <= share <= 0.99:
        column.refuse(
            column.codes[values.argmax() if share < 0.5 else values.argmin()],
            "is far from nearly all others. Correct it or, if these are counts, remove the column",
        )
    logger.warning(
        "%s: ratings run from %g to %g, so those above %g (%.0f%%) count as likes.",
        *(column.file, values.min(), values.max(), threshold, 100 * share),
    )
    return values


def _latest_of_each_pair(users: Column, items: Column, times: np.ndarray | None) -> np.ndarray:
    pairs = users.codes.astype(np.int64) * len(items.texts) + items.codes
    kept = ~pd.Series(pairs).duplicated(keep="last").to_numpy()
    if kept.all():
        return kept
    if times is not None:
        order = np.argsort(times, kind="stable")
        kept[order] = ~pd.Series(pairs[order]).duplicated(keep="last").to_numpy()
    logger.warning(
        "%s: kept the %s row of each repeated user and item, and left out %d (first: line %d).",
        *(users.file, "last" if times is None else "latest", np.sum(~kept), users.lines[~kept][0]),
    )
    return kept


def _titles(table: dict[str, Column]) -> np.ndarray | None:
    """Each item's first title that is not blank, or else its id."""
    if "title" not in table:
        return None
    written = pd.Series(table["title"].texts).replace("", None).take(table["title"].codes)
    first = written.groupby(table["item"].codes).first()
    return np.array(first.fillna(pd.Series(table["item"].texts)).tolist())

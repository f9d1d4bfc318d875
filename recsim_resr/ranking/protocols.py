"""From a score matrix to HR, nDCG and coverage at 10, under each protocol."""

import functools
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from recsim_resr.data.splits import Split
from recsim_resr.errors import UserError
from recsim_resr.ranking.metrics import Metrics, best_columns, measure, overlap

Protocol = Literal["sampled", "full", "ncf"]
Part = Literal["validation", "test"]

NEGATIVES = 99
_CELLS_AT_ONCE = 1 << 17  # small enough for the processor's cache
_STREAMS = ("validation negatives", "test negatives", "ties")


class Counts(NamedTuple):
    """The sizes of the sets. The last two count tested users whom a special rule applies to."""

    training_positives: int
    validation_positives: int
    test_positives: int
    tested_users: int
    untested_users: int
    users_without_training: int
    users_short_of_negatives: int


class Evaluator:
    """Judges scores on one split. The seed draws the negatives and the order of ties.

    The positives of the other two sets are never candidates. So the scores that a ranker gives
    to test positives have no bearing on its validation figures.
    """

    def __init__(self, split: Split, seed: int) -> None:
        self._split = split
        self._seed = seed
        training = split.training.positives
        self._targets = {"validation": split.validation, "test": split.test}
        self._barred = {"validation": training + split.test, "test": training + split.validation}
        self._positives = training + split.validation + split.test
        self._drawn: dict[Part, np.ndarray] = {}

    def evaluate(self, scores: np.ndarray, protocol: Protocol, part: Part) -> Metrics:
        if protocol == "full":
            return self.evaluate_lists(self.top_items(scores, part), part)
        scores, targets = self.checked(scores), self._targets[part].tocoo()
        candidates, rng = self.candidates(part), self._rng("ties")
        chosen = []
        for rows in _chunks(*candidates.shape):
            items = candidates[rows]
            columns = best_columns(scores[targets.row[rows, None], items], items < 0, rng)
            chosen.append(np.where(columns < 0, -1, np.take_along_axis(items, columns, 1)))
        lists = np.concatenate(chosen)
        hits = lists == targets.col[:, None]
        return measure(lists, hits, np.ones(len(lists), int), scores.shape[1])

    def top_items(self, scores: np.ndarray, part: Part) -> np.ndarray:
        """Every user's top 10 under `full`. [users, items] -> [users, 10]."""
        return _top_items(self.checked(scores), self._barred[part], self._rng("ties"))

    def evaluate_lists(self, lists: np.ndarray, part: Part) -> Metrics:
        """The `full` protocol, over the users who have a positive in this part."""
        targets = self._targets[part]
        relevant = np.diff(targets.indptr)
        users = np.flatnonzero(relevant)
        lists = lists[users]
        hits = (targets[users[:, None], lists].toarray() > 0) & (lists >= 0)
        return measure(lists, hits, relevant[users], targets.shape[1])

    def popularity_overlap(self, lists: np.ndarray) -> float:
        """The share of `top_items(scores, "test")` that popularity gives the same users."""
        return overlap(lists, self._popular_lists)

    def uniformity(self, lists: np.ndarray) -> float:
        """The same share, for the items in order of how often they are listed where they can be."""
        users, items = self._split.shape
        listed = np.bincount(lists[lists >= 0], minlength=items)
        eligible = users - self._barred["test"].sum(axis=0)
        return overlap(lists, self._lists_for_all(listed / np.maximum(eligible, 1)))

    def candidates(self, part: Part) -> np.ndarray:
        """A row per positive of this part: the positive, then its negatives. -1 is no item."""
        if part not in self._drawn:
            targets, negatives = self._targets[part], self._split.test_negatives
            if negatives is None or part == "validation":
                negatives = _draw_negatives(
                    targets, self._positives, self._rng(f"{part} negatives")
                )
            self._drawn[part] = np.column_stack([targets.indices.astype(np.int32), negatives])
        return self._drawn[part]

    def counts(self) -> Counts:
        split = self._split
        tested = np.diff(split.test.indptr) > 0
        untrained = np.diff(split.training.positives.indptr) == 0
        if split.test_negatives is None:
            short = tested & (split.shape[1] - np.diff(self._positives.indptr) < NEGATIVES)
        else:
            short = (split.test_negatives >= 0).sum(axis=1) < NEGATIVES
        return Counts(
            training_positives=int(split.training.positives.nnz),
            validation_positives=int(split.validation.nnz),
            test_positives=int(split.test.nnz),
            tested_users=int(tested.sum()),
            untested_users=int(np.sum(~tested)),
            users_without_training=int(np.sum(tested & untrained)),
            users_short_of_negatives=int(short.sum()),
        )

    def checked(self, scores: np.ndarray) -> np.ndarray:
        scores = np.asarray(scores)
        if scores.shape != self._split.shape or scores.dtype.kind not in "biuf":
            raise UserError(
                f"scores() must give numbers of shape {self._split.shape}, users by items, "
                f"not {scores.dtype} of shape {scores.shape}."
            )
        if np.isnan(scores.max()):
            raise UserError(
                "The ranker's scores hold NaN. If its training diverged, try a lower learning rate."
            )
        return scores

    @functools.cached_property
    def _popular_lists(self) -> np.ndarray:
        return self._lists_for_all(self._split.training.positives.sum(axis=0))

    def _lists_for_all(self, item_scores: np.ndarray) -> np.ndarray:
        return self.top_items(np.broadcast_to(item_scores, self._split.shape), "test")

    def _rng(self, stream: str) -> np.random.Generator:
        # A spawn key keeps these apart from any stream that a ranker derives from the same seed.
        key = (0x5EED, _STREAMS.index(stream))
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=key))


def _chunks(rows: int, columns: int) -> list[slice]:
    step = max(1, _CELLS_AT_ONCE // columns)
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def _top_items(scores: np.ndarray, barred: csr_array, rng: np.random.Generator) -> np.ndarray:
    barred = barred.astype(bool)
    chunks = _chunks(*scores.shape)
    return np.concatenate([best_columns(scores[c], barred[c].toarray(), rng) for c in chunks])


def _draw_negatives(targets: csr_array, known: csr_array, rng: np.random.Generator) -> np.ndarray:
    """Deals each user's other items, shuffled, to their targets, round and round."""
    negatives = np.full((targets.nnz, NEGATIVES), -1, np.int32)
    catalogue = np.arange(targets.shape[1])
    for user in np.flatnonzero(np.diff(targets.indptr)):
        start, stop = targets.indptr[user : user + 2]
        pool = np.delete(catalogue, known.indices[known.indptr[user] : known.indptr[user + 1]])
        hand = min(NEGATIVES, len(pool))
        deck = rng.choice(pool, min(len(pool), (stop - start) * hand), replace=False)
        negatives[start:stop, :hand] = np.resize(deck, (stop - start, hand))
    return negatives

"""Times reading and factorizing a small and a large source of ratings, without the cache."""

import argparse
import time

from recsim_resr.data.embed import DEFAULT_SEED
from recsim_resr.data.examples import all_examples
from recsim_resr.data.factorization import FactorizationSettings, factorize
from recsim_resr.data.ratings import read_ratings


def cpu_seconds(source: str) -> float:
    start, wall_start = time.process_time(), time.perf_counter()
    ratings = read_ratings(source)
    reading = time.process_time() - start
    factorize(all_examples(ratings, DEFAULT_SEED), DEFAULT_SEED, FactorizationSettings())
    total, wall = time.process_time() - start, time.perf_counter() - wall_start
    print(
        f"{len(ratings.users):>9,} ratings: {reading:.2f} s reading + {total - reading:.2f} s "
        f"factorizing = {total:.2f} s of CPU ({wall:.2f} s wall)"
    )
    return total


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("small", help="such as the folder of MovieLens 100K")
    parser.add_argument("large", help="such as the folder of MovieLens 1M")
    arguments = parser.parse_args()
    small = cpu_seconds(arguments.small)
    print(f"Ratio of CPU times: {cpu_seconds(arguments.large) / small:.1f}")

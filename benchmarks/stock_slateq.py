"""Times `resr` beside classic RecSim's SlateQ on `synthetic`, for the same work.

A fixed crowd gives both the same interactions. Both update on 64 transitions every fourth step of
the world, and neither shows random slates once it learns. The first episode, with all building,
tracing and compiling, is timed apart and is no part of the ratio.
"""

import json
import math
import time
from collections.abc import Callable
from typing import Any

import recsim_resr

USERS = 25
STEPS = 40
EPISODES = 3
_WORLD = {
    "max_users": USERS,
    "initial_users": USERS,
    "episode_length": STEPS,
    "fatigue_tolerance": 1e6,
}
_BOTH = {"batch_size": 64, "learning_starts": 4}
_AGENTS: dict[str, dict[str, Any]] = {
    "resr": {"update_period": 4},
    "recsim-slateq": {"update_period": 4 * USERS, "epsilon_steps": 1, "epsilon_end": 0},
}


def _resr_updates(recommender: Any) -> int:
    (count,) = (v for v in recommender.trainer.variables if v.name.startswith("iteration"))
    return int(count)


def _stock_updates(recommender: Any) -> int:
    # Adam keeps 0.999 to the power of its next step.
    return round(math.log(recommender.host_state()["beta2_power"], 0.999)) - 1


def _time(agent: str, count_updates: Callable[[Any], int]) -> dict[str, float]:
    own = {f"agent.{name}": value for name, value in (_BOTH | _AGENTS[agent]).items()}
    start = time.process_time()
    simulation = recsim_resr.simulation("synthetic", agent, settings=_WORLD | own)
    simulation.run_episode(1)
    startup = time.process_time() - start
    earlier_updates = count_updates(simulation.story.recommender)
    start = time.process_time()
    rows = [simulation.run_episode(2 + index).row for index in range(EPISODES)]
    return {
        "cpu_seconds": time.process_time() - start,
        "startup_cpu_seconds": startup,
        "interactions": round(sum(row["users"] * STEPS for row in rows)),
        "updates": count_updates(simulation.story.recommender) - earlier_updates,
    }


def measure() -> dict[str, float]:
    ours, stock = _time("resr", _resr_updates), _time("recsim-slateq", _stock_updates)
    for work in ("interactions", "updates"):
        if ours[work] != stock[work]:
            raise RuntimeError(f"Unequal {work}: {ours[work]} against {stock[work]}.")
    return {
        **{f"resr_{name}": value for name, value in ours.items()},
        **{f"stock_{name}": value for name, value in stock.items()},
        "speedup": stock["cpu_seconds"] / ours["cpu_seconds"],
    }


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))

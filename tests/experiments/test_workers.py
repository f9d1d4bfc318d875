import contextlib
import os
import sys
import time

import cloudpickle
import pytest

from recsim_resr.experiments import workers


def grow(job, checkpoint, seconds):
    if checkpoint == b"die":
        os._exit(1)
    vars(os).setdefault("hoard", []).append(b"x" * 400_000_000)
    time.sleep(seconds)  # loky looks for leaks at most once a second
    return os.getpid()


def test_a_worker_outlives_its_growth_and_a_dead_one_is_replaced(monkeypatch):
    monkeypatch.setattr(workers, "advance_on_worker", grow)
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    with contextlib.closing(workers.LocalProcesses(1)) as pool:

        def run(checkpoint=None, seconds=0):
            return pool.submit(0, None, checkpoint, seconds, None).result()

        first = run()
        assert run(seconds=1.2) == run() == first
        with pytest.raises(RuntimeError, match="terminated"):
            run(b"die")
        assert run() != first

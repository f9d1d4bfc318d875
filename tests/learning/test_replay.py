import numpy as np
import tensorflow as tf

from recsim_resr.learning.replay import Replay


def test_samples_are_the_latest_kept_rows_before_the_last_add():
    rng = np.random.default_rng(0)
    replay, kept = Replay(7, {"id": (), "pair": (2,)}), []
    for step in range(12):
        ids, mask = np.arange(4) + 4 * step, rng.random(4) < 0.6
        replay.add({"id": ids, "pair": np.c_[ids, -ids]}, tf.constant(mask))
        kept += ids[mask].tolist()
        expected = set(kept[-7:]) - set(ids)
        assert int(replay.size) == len(expected)
        if expected:
            sample = replay.sample(200, tf.constant([1, step]))
            assert set(sample["id"].numpy()) == expected
            np.testing.assert_array_equal(sample["pair"][:, 1], -sample["id"])

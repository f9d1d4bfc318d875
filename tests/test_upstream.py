"""Stock RecSim NG under our patches."""

import importlib
import pkgutil
import subprocess
import sys
import unittest
from pathlib import Path

import pytest
import recsim_ng

ROOT = Path(recsim_ng.__file__).parent
# Left out: the JAX runtime, and tests that read pickles which the wheel lacks.
MODULES = [
    module.name
    for module in pkgutil.walk_packages([str(ROOT)], "recsim_ng.")
    if module.name.endswith("_test")
    and ".jax." not in module.name
    and "trajectory.pickle"
    not in ROOT.parent.joinpath(*module.name.split(".")).with_suffix(".py").read_text()
]


def test_the_stock_suite_is_found():
    assert len(MODULES) >= 20


@pytest.mark.parametrize("name", MODULES)
def test_stock_suite(name):
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(name)).run(result)
    assert result.testsRun > len(result.skipped)
    assert not result.errors + result.failures


def test_tensorflow_and_keras_3_may_be_used_first(monkeypatch):
    monkeypatch.delenv("TF_USE_LEGACY_KERAS")
    script = """
import tensorflow as tf
assert tf.keras.__version__.startswith("3.")
import recsim_resr
from recsim_ng.entities.state_models import dynamic
model = dynamic.RNNCellStateModel(tf.keras.layers.GRUCell(3), 2, 4, 3)
print(model.initial_state().get("state").shape)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "(2, 3)", done.stderr

"""Carries out a plan in a run folder."""

import hashlib
import json
import logging
from collections.abc import Mapping
from pathlib import Path

import loky
import psutil

from recsim_resr.errors import UserError
from recsim_resr.experiments.folder import RunFolder, RunKey, identity, run_keys
from recsim_resr.experiments.jobs import Job
from recsim_resr.experiments.plan import Plan
from recsim_resr.experiments.report.text import slug
from recsim_resr.experiments.results import Results
from recsim_resr.experiments.scheduler import Scheduler, unfinished
from recsim_resr.experiments.tables import write_episodes_csv
from recsim_resr.experiments.workers import open_workers


def _default_folder(plan: Plan) -> Path:
    """Named after the settings, so that the same command finds it again."""
    digest = hashlib.sha256(
        json.dumps(identity(plan.manifest), sort_keys=True).encode()
    ).hexdigest()
    return Path("runs", f"{slug(plan.manifest['scenario'])}-{digest[:8]}")


def execute(
    plan: Plan,
    out: str | Path | None,
    *,
    trained: Mapping[RunKey, bytes] | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    checkpoint_seconds: float = 15.0,
    progress: bool = True,
) -> Results:
    if workers is None:
        workers = min(loky.cpu_count(), int(psutil.virtual_memory().total / plan.bytes_per_run))
    if workers < 1 or not checkpoint_seconds >= 0:
        raise UserError("--workers must be at least 1, and --checkpoint-seconds at least 0.")
    folder = RunFolder(_default_folder(plan) if out is None else out)
    episodes, trained = plan.manifest["episodes"], trained or {}
    jobs = [
        Job(key, plan.setups[key.agent, key.variant], episodes, trained.get(key))
        for key in run_keys(plan.manifest)
    ]
    # Workers first, so that a cluster that can't be reached leaves no folder behind.
    with open_workers(min(workers, len(jobs)), cluster) as pool, folder.claimed(plan.manifest):
        logging.getLogger("recsim_resr").info("Results go to %s.", folder.path)
        folder.write_json("items.json", plan.catalogues)
        remaining = unfinished(jobs, folder)
        if remaining:
            Scheduler(remaining, folder, pool, checkpoint_seconds).run(progress)
        return write_episodes_csv(folder.path)

"""Learning curves: one metric, every agent."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from recsim_resr.experiments import statistics
from recsim_resr.experiments.report.figures import (
    COLOURS,
    LINE,
    MARKERS,
    plot_above_legend,
    shortened,
)
from recsim_resr.experiments.report.summary_tables import HEADLINE_METRICS, agent_label
from recsim_resr.experiments.summary import Summary

_DASHES = ["-", "--", "-."]


def draw_curves(summary: Summary, metric: str) -> Figure:
    by_agent = summary.curves[metric]
    labels = [agent_label(summary, agent) for agent in by_agent]
    figure, axes = plot_above_legend([_look(summary, agent) for agent in by_agent], labels)

    episodes = np.arange(1, summary.episodes + 1)
    smoothed = [statistics.moving_average(runs, summary.window) for runs in by_agent.values()]
    for agent, runs in zip(by_agent, smoothed, strict=True):
        mean, low, high = statistics.mean_interval(runs)
        look = _look(summary, agent)
        opacity = 0.18 if len(by_agent) <= 6 else 0.08
        axes.fill_between(episodes, low, high, color=look["color"], alpha=opacity, linewidth=0)
        axes.plot(episodes, mean, **LINE, **look)

    # The bands of two or three seeds can be so wide that they would flatten every curve.
    values = np.array(smoothed)
    values = values[~np.isnan(values)]
    if values.size and (margin := 0.15 * np.ptp(values)) > 1e-9 * np.abs(values).max():
        bottom, top = axes.get_ylim()
        axes.set_ylim(max(bottom, values.min() - margin), min(top, values.max() + margin))
    axes.set_xlim(0, summary.episodes + 0.5)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.set_xlabel("Episode")
    axes.set_ylabel(shortened(HEADLINE_METRICS.get(metric, metric), 36))
    return figure


def _look(summary: Summary, agent: str) -> dict[str, Any]:
    """By place in the manifest, so that an agent looks the same in every figure."""
    described = summary.results.manifest["agents"]
    reference = bool(described[agent].get("reference"))
    place = [a for a in described if bool(described[a].get("reference")) == reference].index(agent)
    step = max(1, summary.episodes // 6)
    return {
        "color": ["#222222", "#888888"][place % 2] if reference else COLOURS[place % len(COLOURS)],
        "linestyle": ":" if reference else _DASHES[place // len(COLOURS) % len(_DASHES)],
        "marker": MARKERS[place % len(MARKERS)],
        "markevery": slice((step // 2 + place * max(1, step // 7)) % step, None, step),
    }

"""Learning curves: one metric, every agent."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from recsim_resr.experiments import statistics
from recsim_resr.experiments.report.figures import COLOURS, shortened
from recsim_resr.experiments.report.summary_tables import HEADLINE_METRICS, agent_label
from recsim_resr.experiments.summary import Summary

# Seven markers to eight colours: no two of 56 agents look alike, and neighbours differ in grey too.
_MARKERS = "os^DvPX"
_DASHES = ["-", "--", "-."]
# In inches. A fixed layout draws once where Matplotlib's automatic ones draw twice.
_WIDTH, _PLOT_HEIGHT, _ABOVE, _BELOW, _LEGEND_ROW = 4.2, 2.4, 0.2, 0.55, 0.17
_LEGEND_LETTERS = 60


def draw_curves(summary: Summary, metric: str) -> Figure:
    by_agent = summary.curves[metric]
    labels = [shortened(agent_label(summary, agent), 48) for agent in by_agent]
    columns = max(1, min(4, _LEGEND_LETTERS // (max(map(len, labels)) + 7)))
    below = _BELOW + _LEGEND_ROW * math.ceil(len(labels) / columns)
    height = below + _PLOT_HEIGHT + _ABOVE
    figure = Figure(figsize=(_WIDTH, height))
    axes = figure.add_axes((0.165, below / height, 0.8, _PLOT_HEIGHT / height))

    episodes = np.arange(1, summary.episodes + 1)
    smoothed = [statistics.moving_average(runs, summary.window) for runs in by_agent.values()]
    lines: list[Line2D] = []
    for agent, runs in zip(by_agent, smoothed, strict=True):
        mean, low, high = statistics.mean_interval(runs)
        look = _look(summary, agent)
        opacity = 0.18 if len(by_agent) <= 6 else 0.08
        axes.fill_between(episodes, low, high, color=look["color"], alpha=opacity, linewidth=0)
        lines += axes.plot(episodes, mean, linewidth=1.3, markersize=3.5, **look)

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

    legend = figure.legend(
        lines,
        ["agent"] * len(lines),
        loc="lower center",
        ncols=columns,
        fontsize=8,
        columnspacing=1.2,
        handlelength=2.4,
        handletextpad=0.5,
        labelspacing=0.45,
        borderaxespad=0.1,
    )
    # Set afterwards, since Matplotlib before 3.10 drops a label that starts with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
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
        "marker": _MARKERS[place % len(_MARKERS)],
        "markevery": slice((step // 2 + place * max(1, step // 7)) % step, None, step),
    }

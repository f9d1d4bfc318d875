"""The figures of a ranking report: validation curves, and relevance against coverage."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from recsim_resr.experiments import statistics
from recsim_resr.experiments.report.figures import COLOURS, LINE, MARKERS, plot_above_legend
from recsim_resr.experiments.report.ranking_tables import (
    METRICS,
    drift_and_scale,
    estimates,
    on_front,
)
from recsim_resr.experiments.results import Results

MOST_BANDS = 6  # more would blend into one
_DASHES = ["-", "--", ":"]
_GRID_MARKERS, _OTHER_MARKERS = MARKERS[:3], MARKERS[3:]

Look = dict[str, Any]


def looks(results: Results) -> dict[str, Look]:
    """Per agent, the same in every figure. In the study's grid, colour is θ and marker σ."""
    agents = results.manifest["agents"]
    families: list[object] = []
    chosen: dict[str, Look] = {}
    for agent in agents:
        name, _, noise = (
            agent.partition(":noise=") if results.manifest["study"] else (agent, "", "")
        )
        cell = drift_and_scale(results, agent)
        family = (name, cell[0]) if cell else agent
        place = list(dict.fromkeys([*families, family])).index(family)
        member = families.count(family)
        families.append(family)
        turn = place + place // len(COLOURS)  # a colour that comes again has another marker
        detail = f"θ={cell[0]:g} σ={cell[1]:g}" if cell else f"noise={noise}" if noise else ""
        chosen[agent] = {
            "label": f"{name} {detail}".strip(),
            "color": COLOURS[place % len(COLOURS)],
            "marker": _GRID_MARKERS[member] if cell else _OTHER_MARKERS[turn % len(_OTHER_MARKERS)],
            "linestyle": _DASHES[member],
        }
    return chosen


def draw_validation(
    curves: pd.DataFrame, metric: str, protocol: str, look: dict[str, Look]
) -> Figure:
    agents = list(curves["agent"].unique())
    figure, axes = _frame(protocol, [look[agent] for agent in agents])
    for agent, rows in curves.groupby("agent", sort=False):
        by_seed = rows.pivot(index="seed", columns="epoch", values=metric)
        mean, epochs, style = statistics.mean_of_present(by_seed), by_seed.columns, look[agent]
        if len(epochs) == 1:  # nothing to learn, so a level to compare with
            axes.axhline(mean[0], color=style["color"], linewidth=0.8)
        if len(agents) <= MOST_BANDS:
            band = {"color": style["color"], "alpha": 0.18, "linewidth": 0}
            axes.fill_between(epochs, by_seed.min(), by_seed.max(), **band)
        every = max(1, len(epochs) // 6)
        axes.plot(epochs, mean, markevery=every, **LINE, **style)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.set(xlabel="Epoch", ylabel=f"Validation {METRICS[metric]}")
    return figure


def draw_front(runs: pd.DataFrame, metric: str, protocol: str, look: dict[str, Look]) -> Figure:
    points = estimates(runs, ["agent"], [metric, "coverage"])
    styles: list[Look] = [look[agent] | {"linestyle": ""} for agent in points["agent"]]
    figure, axes = _frame(protocol, styles)
    front = points[on_front(points[metric], points["coverage"])].sort_values("coverage")
    axes.step(front["coverage"], front[metric], where="pre", color="#555555", linewidth=0.9)
    for (_, point), style in zip(points.iterrows(), styles, strict=True):
        seeds = runs[runs["agent"] == point["agent"]]
        axes.plot(seeds["coverage"], seeds[metric], markersize=2.5, alpha=0.35, **style)
        face = "white" if 2 * point["collapsed"] > point["runs"] else style["color"]
        axes.plot(point["coverage"], point[metric], markersize=5.5, mfc=face, zorder=3, **style)
    # Collapsed policies cover a hundredth of what others do.
    if runs["coverage"].max() > 10 * runs["coverage"].min():
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set(xlabel=f"Test {METRICS['coverage']}", ylabel=f"Test {METRICS[metric]}")
    return figure


def _frame(protocol: str, styles: list[Look]) -> tuple[Figure, Axes]:
    figure, axes = plot_above_legend(styles, [style["label"] for style in styles])
    axes.set_title(f"Protocol: {protocol}", fontsize=9, loc="left")
    return figure, axes

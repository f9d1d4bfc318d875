"""The tables of a simulation report."""

import math

import pandas as pd

from recsim_resr.experiments.report.tables import MISSING, Table, bracketed, number, plus_minus
from recsim_resr.experiments.summary import Summary

HEADLINE_METRICS = {"reward": "Reward per step", "ctr": "CTR", "users": "Active users"}
_TOP_ITEMS = 5


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def is_frozen(summary: Summary) -> bool:
    return bool(summary.results.manifest.get("frozen"))


def agent_label(summary: Summary, agent: str) -> str:
    return agent + " (reference)" * bool(summary.results.manifest["agents"][agent].get("reference"))


def overall(summary: Summary) -> Table:
    title = "Mean over evaluation" if is_frozen(summary) else "Mean over training"
    span = counted(summary.episodes, "episode")
    return _metrics(summary, "training", title, span, summary.mean_over_training, headline=True)


def final(summary: Summary) -> Table:
    span = f"the last {counted(summary.window, 'episode')}"
    means = summary.final_performance
    return _metrics(summary, "final", "Final performance", span, means, headline=True)


def other_metrics(summary: Summary) -> Table:
    span = f"those of the {counted(summary.episodes, 'episode')} that have the metric"
    means = summary.mean_over_training
    return _metrics(summary, "metrics", "Other metrics", span, means, headline=False)


def time_to_level(summary: Summary) -> Table:
    rows = []
    for row in summary.episodes_to_level.itertuples():
        if not row.reached:
            episodes = "never"
        elif row.censored:
            episodes = f"> {math.floor(row.mean)}"
        else:
            episodes = f"{row.mean:.0f}" + f" ± {row.high - row.mean:.0f}" * (row.reached > 1)
        reached = f"{row.reached}/{len(summary.seeds)}"
        rows.append([agent_label(summary, row.agent), episodes, reached])
    return Table(
        "level",
        f"Episodes to reach a reward of {summary.level:g}",
        f"The first episode at which the mean reward of the last "
        f"{counted(summary.window, 'episode')} is at the level, ± the 95% interval. A run that "
        f"never gets there is censored at episode {summary.episodes}, so the mean is then a lower "
        "bound (>).",
        ["Agent", "Episodes", "Seeds that reached it"],
        rows,
        summary.episodes_to_level,
        narrow=True,
    )


def against_leader(summary: Summary) -> Table:
    pairs = summary.paired_differences
    pairs = pairs[(pairs["span"] == "training") & (pairs["agent"] == summary.leader)]
    return Table(
        "differences",
        f"{summary.leader} against each other agent",
        "Mean reward, paired by seed, with a 95% interval for each comparison taken alone. "
        "P(improvement) is the share of seeds on which it earned more.",
        ["Against", "Difference", "Ratio", "P(improvement)"],
        [[agent_label(summary, pair["baseline"]), *_gains(pair)] for _, pair in pairs.iterrows()],
        pairs,
    )


def all_pairs(summary: Summary) -> Table:
    pairs, place = summary.paired_differences, summary.ranking.index
    return Table(
        "pairs",
        "Every pair of agents",
        "Reward over all episodes (training) and over the last ones (final), paired by seed. The "
        "95% intervals are not widened for the number of pairs.",
        ["Span", "Agent", "Against", "Difference", "Ratio", "P(improvement)"],
        [
            [pair["span"], pair["agent"], pair["baseline"], *_gains(pair)]
            for pair in pairs.to_dict("records")
            if place(pair["agent"]) < place(pair["baseline"])
        ],
        pairs,
        text_columns=(0, 1, 2),
        folded=True,
    )


def most_clicked(summary: Summary) -> Table:
    columns = ["agent", "variant", "item", "title", "impressions", "clicks"]
    items = summary.results.items.reindex(columns=columns).fillna({"variant": "", "title": ""})
    items = items[(items["variant"] == summary.variant) & (items["clicks"] > 0)]
    order = list(summary.results.manifest["agents"])
    items = items.sort_values("clicks", ascending=False, kind="stable")
    items = items.sort_values("agent", key=lambda agents: agents.map(order.index), kind="stable")
    top = items.groupby("agent").head(_TOP_ITEMS).drop(columns="variant")
    rows = []
    for agent, best in top.groupby("agent", sort=False):
        names = [
            f"{row.title or f'item {row.item}'} ({row.clicks:,.0f} / {row.impressions:,.0f})"
            for row in best.itertuples()
        ]
        rows.append([agent, *names, *[MISSING] * (_TOP_ITEMS - len(names))])
    return Table(
        "items",
        "Most clicked items",
        "With clicks / impressions, summed over every seed and episode that the agent has run.",
        ["Agent", *map(str, range(1, _TOP_ITEMS + 1))],
        rows,
        top,
        text_columns=tuple(range(_TOP_ITEMS + 1)),
    )


def every_run(summary: Summary) -> Table:
    return Table(
        "runs",
        "Every run",
        "Each mean is over the run's own episodes, so runs of unequal length are not comparable.",
        ["Agent", "Seed", "Status", "Compared", "Episodes", "Mean reward"],
        [
            [
                run.agent,
                str(run.seed),
                run.status,
                "yes" if run.compared else "no",
                str(run.episodes),
                number(run.reward),
            ]
            for run in summary.runs.itertuples()
        ],
        summary.runs,
        text_columns=(0, 2, 3),
        folded=True,
    )


def sweep(summaries: list[Summary]) -> Table:
    agents = list(summaries[0].results.manifest["agents"])
    rows, frames = [], []
    for summary in summaries:
        means = summary.mean_over_training
        cells = _cells(summary, means)
        rows.append(
            [
                summary.variant,
                MISSING if summary.winner is None else summary.winner,
                f"{len(summary.seeds)} × {summary.episodes}",
                *(cells.get((agent, "reward"), MISSING) for agent in agents),
            ]
        )
        frames.append(means.assign(episodes=summary.episodes, variant=summary.variant))
    return Table(
        "sweep",
        "Mean reward in each variant",
        "Mean ± 95% interval. Agents are compared within a row.",
        ["Variant", "Winner", "Seeds × episodes", *(agent_label(summaries[0], a) for a in agents)],
        rows,
        pd.concat(frames),
        text_columns=(0, 1),
    )


def _metrics(
    summary: Summary, name: str, title: str, span: str, means: pd.DataFrame, headline: bool
) -> Table:
    metrics = [metric for metric in summary.curves if (metric in HEADLINE_METRICS) == headline]
    cells = _cells(summary, means)
    seeds = len(summary.seeds)
    spread = f"± the 95% interval over {seeds} seeds" if seeds > 1 else "one seed, so no interval"
    return Table(
        name,
        title,
        f"Mean of {span}; {spread}.",
        ["Agent", *(HEADLINE_METRICS.get(metric, metric) for metric in metrics)],
        [
            [agent_label(summary, agent), *(cells.get((agent, m), MISSING) for m in metrics)]
            for agent in summary.agents
            if metrics
        ],
        # The CSV of final performance is the only place for the other metrics' final values.
        means if headline else means[means["metric"].isin(metrics)],
        narrow=name == "final",
    )


def _cells(summary: Summary, means: pd.DataFrame) -> dict[tuple[str, str], str]:
    return {
        (row.agent, row.metric): plus_minus(row.mean, row.high)
        + f" ({counted(row.seeds, 'seed')})" * (0 < row.seeds < len(summary.seeds))
        for row in means.itertuples()
    }


def _gains(pair: pd.Series | dict) -> list[str]:
    return [
        bracketed(pair[name], pair[f"{name}_low"], pair[f"{name}_high"], like)
        for name, like in [("difference", None), ("ratio", 1), ("improvement", 1)]
    ]

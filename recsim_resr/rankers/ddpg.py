"""DDPG with the poster's plain settings, trained on a story that replays the ratings."""

from recsim_resr.ranking.replayed import ReplayedRanker, ReplayedSettings

Settings = ReplayedSettings
build = ReplayedRanker

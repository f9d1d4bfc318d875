"""RecSim NG's ecosystem recommender: the best liked items, with a boost for small providers."""

from recsim_resr.interop.myopic import MyopicAmongOffered, MyopicSettings

SEES = "true user state, item features, providers, clicks"
READS_USER_STATE = True

Settings = MyopicSettings
build = MyopicAmongOffered

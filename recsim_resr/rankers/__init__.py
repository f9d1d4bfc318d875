"""Built-in rankers for `recsim-resr rank`, one plug-in file each."""

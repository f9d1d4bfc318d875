from recsim_resr.experiments import process

process.prepare()

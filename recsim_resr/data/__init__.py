"""Ratings and embeddings. Nothing here knows of RecSim NG or loads TensorFlow."""

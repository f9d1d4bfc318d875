"""Tensor maths. Nothing here knows of RecSim NG."""

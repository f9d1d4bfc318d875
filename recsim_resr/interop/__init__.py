"""Stock RecSim NG agents, classic RecSim agents and Gymnasium."""

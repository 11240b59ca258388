"""A pod's log, in which the runner's marks frame each attempt's lines."""

"""A worker's log, in which marks frame each attempt's lines."""

"""What an Experiment's Trials amount to: their ranking, their lineage and their failures."""

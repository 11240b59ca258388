"""Every decision that the operator makes, as pure functions of a snapshot.

Start at `planner.plan_experiment`. It asks `trial.next_step.plan_trial` for each trial's step.
"""

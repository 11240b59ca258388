"""Decisions about one Trial. `next_step` chooses what it does, and `state_machine` its phase."""

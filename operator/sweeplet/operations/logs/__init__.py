"""`sweeplet logs`."""

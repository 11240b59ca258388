"""What users can do with a search. The command line and `Client` both call these."""

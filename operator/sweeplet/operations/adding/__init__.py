"""`sweeplet add`: results from an archive or a CSV file, as imported Trials."""

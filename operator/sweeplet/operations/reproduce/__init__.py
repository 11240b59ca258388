"""Running an attempt again as it was, apart from its search."""

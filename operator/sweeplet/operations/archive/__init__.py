"""The archive format: one file that holds a whole search, and how it is written and read."""

"""One file that holds a whole search: writing it, opening it, and restoring from it."""

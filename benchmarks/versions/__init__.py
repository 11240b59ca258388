"""How often a version check outdates results that still hold, and how often it finds a shift."""

"""Features of a whole season."""

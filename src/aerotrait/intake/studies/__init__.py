"""Taking in a study from a breeding database."""

"""A satellite model that learns from drone predictions."""

"""Choosing among candidates, by nested validation."""

"""Telling canopy from background."""

"""Breeding databases that speak BrAPI 2: the client, and a study as ordinary files."""

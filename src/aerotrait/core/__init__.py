"""Errors, files, digests and the executor."""

"""The version of the way from samples to a model."""

METHOD = 4
"""Raise it when the same samples and settings would give other predictions or scores.

It stands for our code in a model's identity and in the keys of finished fits, so raising it trains
every model again, and no other change of code does. tests/stored/test_method.py tells when.
"""

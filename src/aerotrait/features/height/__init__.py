"""Crop height above the ground."""

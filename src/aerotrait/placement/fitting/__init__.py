"""Plots settled on the crop, and a grid found in a mosaic."""

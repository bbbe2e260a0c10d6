"""Models applied to plots, parcels and rasters."""

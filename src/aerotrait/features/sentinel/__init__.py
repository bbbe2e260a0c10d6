"""Features of Sentinel-2 pixels."""

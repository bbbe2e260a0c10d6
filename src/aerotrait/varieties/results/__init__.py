"""A variety analysis as tables and in words."""

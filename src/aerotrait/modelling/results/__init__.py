"""The tables that explain a finished search."""

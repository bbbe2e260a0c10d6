"""Plot layers: shapes, IDs, tags and places."""

"""Field books, read and validated."""

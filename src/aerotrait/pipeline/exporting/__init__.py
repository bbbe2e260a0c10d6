"""Plot values for the breeder's own database."""

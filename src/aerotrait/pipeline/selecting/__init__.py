"""The `analyse` and `select` stages."""

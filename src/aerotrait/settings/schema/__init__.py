"""The typed schema of params.yaml, one module per section."""

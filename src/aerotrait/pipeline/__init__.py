"""The stages of dvc.yaml, their plans, and versioning."""

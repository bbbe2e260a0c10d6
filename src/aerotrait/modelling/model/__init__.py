"""The trained model, as it is stored and applied."""

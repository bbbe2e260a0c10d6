"""The `report` stage, which hands the stored results to `report`."""

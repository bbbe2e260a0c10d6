"""Records joined to features: samples of rows, seasons or scenes."""

"""Co-occurrence texture."""

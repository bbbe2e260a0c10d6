"""`aerotrait run`: DVC decides and records as ever, and one process does all our stages."""

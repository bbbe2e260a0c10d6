"""Taking a user's files into a project, and checking them."""

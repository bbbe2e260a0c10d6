"""The plot editor: a page in the browser, and the server on this machine behind it."""

"""The sections of the page, each made of the values that it is handed."""

"""Spreadsheets and attribute tables, as people save them."""

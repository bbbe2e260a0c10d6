"""The workbooks that people read: rounded, and with every column explained."""

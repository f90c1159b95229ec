"""Files as people save them become parts of a table."""

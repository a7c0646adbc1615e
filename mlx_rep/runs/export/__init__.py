"""Handing results on: as a table, or as a file beside each picture."""

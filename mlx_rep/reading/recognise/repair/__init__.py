"""Mending a reading by the page's ink: what is doubled goes, and what is missing is read again."""

"""Guards over decoded text, in plain Python."""

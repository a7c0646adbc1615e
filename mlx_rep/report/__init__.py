"""The trace of a run, and its HTML."""

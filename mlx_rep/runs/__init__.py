"""Runs over many files: planning, records, resuming, ranks, review and export."""

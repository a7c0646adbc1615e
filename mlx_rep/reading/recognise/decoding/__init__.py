"""What steers a model while it writes a page: which way up it is, bans, and its own words."""

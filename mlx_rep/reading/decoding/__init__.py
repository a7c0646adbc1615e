"""What steers a model while it writes a page: bans, the page's own words, and second looks."""

"""Passes over a page. Each takes the `Page` and its `Source`, and gives a `Page` back."""

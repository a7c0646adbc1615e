"""Reading a page: its ink, a model's markup, the check of one against the other, and Markdown."""

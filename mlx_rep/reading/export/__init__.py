"""A reading as Markdown, plain text or a DoclingDocument."""

"""A document's fields, each a quotation of its page: the text, the candidates, and the choice."""

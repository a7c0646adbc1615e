"""The verdict between a model's reading and the page's words, the ledger, and the doubts."""

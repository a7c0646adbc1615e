"""Reading a page: source, decode, parse, repair, merge and audit. Then a document's export."""

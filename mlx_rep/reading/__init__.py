"""A page goes page, layout, recognise, verify. A document then goes structure, export."""

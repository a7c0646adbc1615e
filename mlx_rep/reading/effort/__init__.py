"""How much of a page with a text layer the model has to see, if any."""

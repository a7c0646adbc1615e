"""From regions to elements: by their own words, or by a model."""

"""A model as mlx-vlm loads it: templating, encoding, the cache and each family's quirks."""

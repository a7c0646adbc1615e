"""The sampler. It needs MLX and nothing else."""

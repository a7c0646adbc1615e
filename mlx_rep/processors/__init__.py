"""Logit processors. They need MLX and nothing else."""

"""Running mlx-vlm models. No other package imports mlx_vlm."""

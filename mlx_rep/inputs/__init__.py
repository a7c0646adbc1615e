"""What people give a model: images, documents and prompts."""

"""Text cleaning, entities and object tags."""

"""The trained networks: the members of each family, and their ensemble."""

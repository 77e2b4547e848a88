"""The trained networks: UNITER, the members built on it, and their ensemble."""

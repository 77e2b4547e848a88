"""Version folders as models."""

"""A slow model behind the fast one. It reads the memes that are in doubt, and only ever advises."""

"""Models that run outside this process: a user's Python function, and an OpenAI-compatible server."""

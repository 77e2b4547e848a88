"""Signals: symbols, objects, scenes and coded terms that a team describes in words, and the memes that match."""

"""Frozen pretrained networks that turn a meme into tokens, and the cache of what they give."""

"""Browsing memes, and one meme's own page."""

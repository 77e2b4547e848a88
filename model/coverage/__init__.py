"""Giving a model the whole meme, however long it is, and naming what it still cannot read."""

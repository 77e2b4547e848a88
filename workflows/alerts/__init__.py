"""Telling people of memes that pass their own threshold, after Sahu et al. (2021), section 5."""

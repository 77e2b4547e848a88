"""Measuring, comparing and ranking versions."""

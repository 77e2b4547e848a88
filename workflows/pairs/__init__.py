"""Confounder pairs: finding, mining, recording and authoring them."""

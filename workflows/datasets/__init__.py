"""Snapshots, splits, groups and what may be trained on, for training, export, evaluation and pairs alike."""

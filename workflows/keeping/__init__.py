"""Keeping a workspace: backing it up, restoring, checking and moving it."""

"""Restoring, checking, moving and erasing."""

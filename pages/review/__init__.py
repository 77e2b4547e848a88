"""The review desk, and each person's own pages."""

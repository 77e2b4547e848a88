"""Training, evaluating, comparing and switching versions."""

"""Training and combining versions."""

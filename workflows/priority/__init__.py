"""The order that the queue learns from decisions. It changes no score, flag, event or random draw."""

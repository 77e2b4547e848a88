"""The Import and Export pages."""

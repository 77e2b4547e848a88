"""Making a version, by training members or by combining versions."""

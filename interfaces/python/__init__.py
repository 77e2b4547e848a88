"""The Python interface, which `memeaudit.open` gives."""

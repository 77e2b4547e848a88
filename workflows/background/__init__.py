"""Work that is handed to another process."""

"""What a new workspace begins with, and what an upgrade adds to an old one."""

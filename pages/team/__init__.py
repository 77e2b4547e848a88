"""Pages for leads and admins."""

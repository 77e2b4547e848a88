"""The web server's guard, and the routes that stand beside the pages."""

"""The command line, the web server's own routes and the HTTP API: all thin."""

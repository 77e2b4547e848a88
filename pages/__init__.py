"""One module for each page, each with a `render(workspace, user)`. No SQL, no torch."""

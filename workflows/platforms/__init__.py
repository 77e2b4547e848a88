"""What a platform does with a workspace, and what it is told in return."""

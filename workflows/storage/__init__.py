"""Where a workspace's database and files lie."""

"""The worker, and the jobs that pages hand to it."""

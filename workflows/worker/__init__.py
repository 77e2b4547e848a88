"""The resident process that runs jobs, the pipeline and the outbox."""

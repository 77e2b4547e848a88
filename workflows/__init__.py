"""What users do, with the permission checks. The only place where db, model and formats meet."""

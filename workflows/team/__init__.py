"""Accounts, the log and erasure."""

"""Accounts, the log and the team's figures."""

"""Studying a version: its errors, what-ifs, tags, search and the audit report."""

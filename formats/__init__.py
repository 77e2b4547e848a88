"""Readers and writers of pictures, data sets and exports."""

"""Encoders, networks, training, ensembling and attribution. No database, no Streamlit."""

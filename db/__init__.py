"""Tables, migrations and shared queries. No torch, no Streamlit."""

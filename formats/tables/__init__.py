"""Tables as people save them: CSV, TSV, Excel, Parquet, JSON and JSON Lines, read and written as rows."""

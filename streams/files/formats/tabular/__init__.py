"""Files of rows and columns: CSV, workbooks and Parquet."""

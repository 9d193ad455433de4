"""What the rows of each shop platform's export mean. `catalogues/shops.py` lists the platforms."""

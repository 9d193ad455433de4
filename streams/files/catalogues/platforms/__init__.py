"""What the rows of each shop platform's export mean. `streams.files.shops` lists the platforms."""

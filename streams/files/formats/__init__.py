"""Each format of file, read as rows of text."""

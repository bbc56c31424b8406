"""One file for each format, which says what its columns mean."""

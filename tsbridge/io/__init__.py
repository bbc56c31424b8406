"""Files and tables to and from AnnData."""

"""Files and tables to and from AnnData, one file a format."""

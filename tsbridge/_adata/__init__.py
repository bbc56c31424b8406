"""Between the AnnData and the arrays: the design, genes out of X, results into slots."""

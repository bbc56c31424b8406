"""From a fit to p-values, intervals and shrunken means."""

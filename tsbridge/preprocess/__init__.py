"""From raw values to a log-like scale, on arrays: the evidence for a scale, TMM, voom and sample quality."""

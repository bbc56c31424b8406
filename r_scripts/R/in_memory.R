# Python reads plain and sparse matrices. Assays of any other class, such as those on disk, are loaded first.
in_memory <- function(x) {
  if (!methods::is(x, "SummarizedExperiment")) {
    return(x)
  }
  for (position in seq_along(SummarizedExperiment::assays(x, withDimnames = FALSE))) {
    values <- SummarizedExperiment::assay(x, position, withDimnames = FALSE)
    if (!is.array(values) && !inherits(values, c("dgCMatrix", "lgCMatrix")) && length(dim(values)) == 2) {
      SummarizedExperiment::assay(x, position, withDimnames = FALSE) <- as.matrix(values)
    }
  }
  x
}

# Where each kind of object keeps its assays, its tables of genes and samples, and its metadata.

ts_data <- function(values, samples) {
  if (is.null(samples) || length(dim(samples)) != 2) {
    stop("A matrix needs samples, a data frame with one row for each of its columns.", call. = FALSE)
  }
  if (is.null(colnames(values))) {
    stop("The matrix needs column names, because samples are matched by name.", call. = FALSE)
  }
  if (is.data.frame(values)) {
    text <- names(values)[!vapply(values, is.numeric, NA)]
    if (length(text)) {
      stop("Column '", text[1], "' does not hold numbers. Gene names go in the row names.", call. = FALSE)
    }
    values <- as.matrix(values)
  }
  genes <- data.frame(row.names = seq_len(nrow(values)))
  samples <- data.frame(row.names = make.unique(colnames(values)))
  structure(list(values = values, genes = genes, samples = samples, metadata = list()), class = "ts_data")
}

# edgeR would not subset the matrices that tsbridge adds to a DGEList, so the result is a ts_data.
from_dge_list <- function(y) {
  x <- ts_data(y$counts, y$samples)
  x$samples <- y$samples
  if (!is.null(y$genes)) x$genes <- y$genes
  x$offset <- y$offset
  x$metadata$tsbridge <- list(source = list(format = "DGEList", scale = "counts"))
  x
}

print.ts_data <- function(x, ...) {
  cat("ts_data:", nrow(x$values), "genes x", ncol(x$values), "samples\n")
  cat("elements:", names(x), "\n")
  cat("results:", result_keys(x), "\n")
  invisible(x)
}

kind_of <- function(x) {
  kind <- Find(function(kind) methods::is(x, kind), c("SummarizedExperiment", "eSet", "ts_data"))
  if (is.null(kind)) {
    stop(
      "The object is of class '", class(x)[1], "'. Give a SummarizedExperiment, an ExpressionSet, a DGEList, ",
      "or a matrix and a data frame of samples.",
      call. = FALSE
    )
  }
  kind
}

gene_table <- function(x) {
  switch(kind_of(x),
    SummarizedExperiment = SummarizedExperiment::rowData(x, use.names = FALSE),
    eSet = Biobase::fData(x),
    ts_data = x$genes
  )
}

gene_names <- function(x) rownames(if (inherits(x, "ts_data")) x$values else x)

stored <- function(x) {
  switch(kind_of(x),
    SummarizedExperiment = x@metadata,
    eSet = Biobase::notes(x),
    ts_data = x$metadata
  )
}

attach_changes <- function(x, changes) {
  switch(kind_of(x),
    SummarizedExperiment = change_experiment(x, changes),
    eSet = change_expression_set(x, changes),
    ts_data = change_ts_data(x, changes)
  )
}

# A NULL removes an entry.
changed <- function(entries, changes) {
  for (name in names(changes)) entries[[name]] <- changes[[name]]
  entries
}

change_experiment <- function(x, changes) {
  assays <- SummarizedExperiment::assays(x, withDimnames = FALSE)
  # Python knows an assay without a name by its position.
  labels <- if (is.null(names(assays))) character(length(assays)) else names(assays)
  names(assays) <- ifelse(nzchar(labels), labels, paste0("assay", seq_along(assays)))
  SummarizedExperiment::assays(x, withDimnames = FALSE) <- changed(assays, changes$assays)
  SummarizedExperiment::rowData(x) <- changed(gene_table(x), changes$genes)
  SummarizedExperiment::colData(x) <- changed(SummarizedExperiment::colData(x), changes$samples)
  x@metadata <- changed(x@metadata, changes$metadata)
  x
}

change_expression_set <- function(x, changes) {
  for (name in names(changes$assays)) {
    Biobase::assayDataElement(x, name, validate = FALSE) <- named_like(changes$assays[[name]], x)
  }
  Biobase::fData(x) <- changed(Biobase::fData(x), changes$genes)
  Biobase::pData(x) <- changed(Biobase::pData(x), changes$samples)
  Biobase::notes(x) <- changed(Biobase::notes(x), changes$metadata)
  x
}

change_ts_data <- function(x, changes) {
  x <- changed(x, lapply(changes$assays, named_like, x$values))
  for (part in c("genes", "samples", "metadata")) x[[part]] <- changed(x[[part]], changes[[part]])
  x
}

named_like <- function(values, model) {
  if (!is.null(values)) dimnames(values) <- dimnames(model)
  values
}

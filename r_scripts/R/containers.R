# Where each kind of object keeps its assays, its tables of genes and samples, and its metadata.

# Refuses what cannot be a study before Python starts.
as_study <- function(x, samples) {
  if (is.matrix(x) || is.data.frame(x) || inherits(x, "Matrix")) {
    return(matrix_study(x, samples))
  }
  if (!is.null(samples)) {
    stop("samples goes with a matrix. Give the design by name, as in time = \"hour\".", call. = FALSE)
  }
  if (is_cell_types(x)) lapply(x, kind_of) else if (!inherits(x, foreign_lists)) kind_of(x)
  x
}

# edgeR's and limma's own. Python reads them, and a ts_data comes back.
foreign_lists <- c("DGEList", "EList", "EListRaw", "MAList")

is_experiment <- function(x) isS4(x) && methods::is(x, "SummarizedExperiment")

is_cell_types <- function(x) {
  is.list(x) && !is.object(x) && length(x) > 0 && length(unique(names(x)[nzchar(names(x))])) == length(x) &&
    all(vapply(x, function(own) isS4(own) || inherits(own, "ts_data"), NA))
}

matrix_study <- function(values, samples) {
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

dim.ts_data <- function(x) dim(x$values)

dimnames.ts_data <- function(x) dimnames(x$values)

`[.ts_data` <- function(x, i, j) {
  if (nargs() < 3) {
    return(unclass(x)[i])
  }
  positions <- function(side) structure(seq_len(dim(x)[side]), names = dimnames(x)[[side]])
  genes <- positions(1)[i]
  samples <- positions(2)[j]
  if (anyNA(c(genes, samples))) stop("subscript out of bounds", call. = FALSE)
  for (name in setdiff(names(x), c("genes", "samples", "metadata"))) {
    if (length(dim(x[[name]])) == 2) x[[name]] <- x[[name]][genes, samples, drop = FALSE]
  }
  x$genes <- x$genes[genes, , drop = FALSE]
  x$samples <- x$samples[samples, , drop = FALSE]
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
      "The object is of class '", class(x)[1], "'. Give a SummarizedExperiment, an ExpressionSet or a named list ",
      "of them. An analysis also takes a DGEList, an EList, or a matrix and a data frame of samples.",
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

sample_table <- function(x) {
  switch(kind_of(x),
    SummarizedExperiment = SummarizedExperiment::colData(x),
    eSet = Biobase::pData(x),
    ts_data = x$samples
  )
}

tested_assay <- function(x, name) {
  assays <- switch(kind_of(x),
    SummarizedExperiment = as.list(SummarizedExperiment::assays(x, withDimnames = FALSE)),
    eSet = as.list(Biobase::assayData(x)),
    ts_data = unclass(x)
  )
  if (is.null(name)) name <- stored(x)[["X_name"]]
  assays[[if (is.null(name)) 1 else name]]
}

stored <- function(x) {
  switch(kind_of(x),
    SummarizedExperiment = x@metadata,
    eSet = Biobase::notes(x),
    ts_data = x$metadata
  )
}

attach_changes <- function(x, changes) {
  if (is_cell_types(x)) {
    return(Map(attach_changes, x, changes))
  }
  if (!is.null(changes$kept)) x <- x[changes$kept, ]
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

# A DataFrame takes milliseconds for each column that it gains, so they come together.
changed_columns <- function(table, changes) {
  is_new <- !names(changes) %in% names(table) & !vapply(changes, is.null, TRUE)
  table <- changed(table, changes[!is_new])
  if (!any(is_new)) {
    return(table)
  }
  cbind(table, methods::new("DFrame", listData = changes[is_new], nrows = nrow(table)))
}

change_experiment <- function(x, changes) {
  assays <- SummarizedExperiment::assays(x, withDimnames = FALSE)
  # Python knows an assay without a name by its position.
  labels <- if (is.null(names(assays))) character(length(assays)) else names(assays)
  names(assays) <- ifelse(nzchar(labels), labels, paste0("assay", seq_along(assays)))
  SummarizedExperiment::assays(x, withDimnames = FALSE) <- changed(assays, changes$assays)
  SummarizedExperiment::rowData(x) <- described(changed_columns(gene_table(x), changes$genes))
  SummarizedExperiment::colData(x) <- described(changed_columns(SummarizedExperiment::colData(x), changes$samples))
  x@metadata <- changed(x@metadata, changes$metadata)
  x
}

# DESeq2 tells its own columns by their type, and stumbles over one that has none.
described <- function(table) {
  about <- table@elementMetadata
  if (is.character(about$type) && is.character(about$description)) {
    ours <- is.na(about$type)
    about$type[ours] <- "input"
    about$description[ours] <- "from tsbridge"
    table@elementMetadata <- about
  }
  table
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

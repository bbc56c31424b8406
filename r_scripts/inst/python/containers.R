# Bioconductor's containers from the parts that tsbridge/r/containers.py sends.

build_container <- function(parts, class) {
  if (class == "ExpressionSet") {
    return(build_expression_set(parts))
  }
  embeddings <- list()
  if (class == "SingleCellExperiment") {
    embedded <- vapply(parts$samples, function(column) length(dim(column)) == 2, NA)
    embeddings <- lapply(parts$samples[embedded], as_embedding)
    parts$samples <- parts$samples[!embedded]
  }
  x <- SummarizedExperiment::SummarizedExperiment(
    assays = parts$assays,
    rowData = bioconductor_table(parts$genes, parts$gene_names),
    colData = bioconductor_table(parts$samples, parts$sample_names),
    metadata = parts$metadata
  )
  if (class == "SingleCellExperiment") {
    x <- methods::as(x, class)
    SingleCellExperiment::reducedDims(x, withDimnames = FALSE) <- embeddings
  }
  x
}

# DataFrame() would split nested columns and mend their names.
bioconductor_table <- function(columns, names) {
  methods::new("DFrame", listData = columns, rownames = names, nrows = length(names))
}

as_embedding <- function(column) {
  if (is.data.frame(column) && all(vapply(column, is.double, NA))) as.matrix(column) else column
}

build_expression_set <- function(parts) {
  annotated <- function(columns, names) {
    Biobase::AnnotatedDataFrame(structure(columns, class = "data.frame", row.names = names))
  }
  assays <- lapply(parts$assays, function(values) {
    if (isS4(values)) values <- Matrix::as.matrix(values)
    structure(values, dimnames = list(parts$gene_names, parts$sample_names))
  })
  notes <- parts$metadata
  annotation <- character()
  if (is.character(notes[["annotation"]])) {
    annotation <- notes[["annotation"]]
    notes[["annotation"]] <- NULL
  }
  Biobase::ExpressionSet(
    list2env(assays, parent = emptyenv()),
    phenoData = annotated(parts$samples, parts$sample_names),
    featureData = annotated(parts$genes, parts$gene_names),
    experimentData = Biobase::MIAME(other = notes),
    annotation = annotation
  )
}

# Objects with everything that is easy to get wrong on the way to Python and back.

names3 <- c("a b", "q\"u'o`te", "\u00e9\u4e2d $(x); stop()")

awkward_table <- function(names) {
  table <- data.frame(
    number = c(pi, NA, NaN), whole = c(1L, NA, -.Machine$integer.max), flag = c(TRUE, NA, FALSE),
    text = c("NA", NA, iconv("\u00e9", "UTF-8", "latin1")), nothing = NA_character_, count = 3:1, yes = TRUE,
    level = factor(c("z", NA, "a"), c("z", "unused", "a")), rank = ordered(c(10, 2, 2), c(10, 2)),
    day = as.Date("2020-02-29") + c(0, NA, 1), moment = as.POSIXct("2020-07-01 12:30", "Europe/Oslo") + c(0, NA, 0.5),
    span = as.difftime(c(0.5, NA, 48), units = "hours"), row.names = names
  )
  table[[names3[3]]] <- c("", " ", "\\n")
  table
}

# Square, so that only the values show a wrong orientation.
awkward_values <- function() {
  matrix(c(1 / 3, NA, NaN, -0, 5e-324, 1e308, Inf, 8, 9), 3, dimnames = list(names3, rev(names3)))
}

awkward_metadata <- list(text = "x", n = 2L, several = c(0.1, NA), inner = list(flag = TRUE), table = awkward_table(names3))

awkward_experiment <- function(class) {
  values <- awkward_values()
  like <- function(x) structure(x, dim = c(3L, 3L), dimnames = dimnames(values))
  sparse <- Matrix::sparseMatrix(c(1, 3), c(2, 1), x = c(0.1, NA), dims = c(3, 3), dimnames = dimnames(values))
  x <- SummarizedExperiment::SummarizedExperiment(
    list("log ratio" = values, counts = like(1:9), present = like(1:9 > 3), sparse = sparse),
    rowData = S4Vectors::DataFrame(awkward_table(names3), check.names = FALSE),
    colData = S4Vectors::DataFrame(awkward_table(rev(names3)), check.names = FALSE),
    metadata = awkward_metadata
  )
  if (class == "SingleCellExperiment") {
    x <- methods::as(x, class)
    SingleCellExperiment::reducedDims(x) <- list(PCA = cbind(PC1 = 1:3 / 7, PC2 = 0), UMAP = matrix(1:6 / 7, 3))
  }
  x
}

awkward_expression_set <- function() {
  Biobase::ExpressionSet(
    Biobase::assayDataNew(exprs = awkward_values(), se.exprs = -awkward_values() * 2),
    Biobase::AnnotatedDataFrame(awkward_table(rev(names3))), Biobase::AnnotatedDataFrame(awkward_table(names3)),
    Biobase::MIAME(other = awkward_metadata), "hgu133plus2"
  )
}

# What a user sees through the accessors.
contents <- function(x) {
  methods::validObject(x, complete = TRUE)
  if (methods::is(x, "eSet")) {
    elements <- as.list(Biobase::assayData(x), sorted = TRUE)
    return(list(class(x), elements, Biobase::fData(x), Biobase::pData(x), Biobase::notes(x), x@annotation))
  }
  list(
    class(x), dimnames(x), as.list(SummarizedExperiment::assays(x)), as.list(SummarizedExperiment::rowData(x)),
    as.list(SummarizedExperiment::colData(x)), x@metadata,
    if (methods::is(x, "SingleCellExperiment")) as.list(SingleCellExperiment::reducedDims(x))
  )
}

differences <- function(x, y) {
  if (identical(contents(x), contents(y), num.eq = FALSE)) character() else c("differ", all.equal(contents(x), contents(y)))
}

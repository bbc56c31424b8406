\name{ts_results}
\alias{ts_results}
\title{A result as a data frame}
\description{
A table like that of limma's \code{topTable}, from an analysis that was run in R or in Python. It needs no Python.
}
\usage{
ts_results(x, key = NULL, group = NULL, number = Inf, sort.by = "pval", p.value = 1,
           allow_stale = FALSE)
}
\arguments{
\item{x}{An object from \code{\link{ts_run}} or its siblings, or from an \file{.rds} file that Python wrote.}
\item{key}{The name of the result, such as \code{"growth_curve"}. It may be left out if there is only one.}
\item{group}{The group to return. By default groups are stacked.}
\item{number}{The most rows to return.}
\item{sort.by}{The column to sort by, rising, or \code{"none"} for the order of \code{x}. By default, the
  p-value that leads: \code{pval}, or \code{pval_any} for \code{"compare_groups"}.}
\item{p.value}{Keep only rows whose leading p-value, once adjusted, is at most this.}
\item{allow_stale}{Return the numbers even if the samples, design or values have changed since.}
}
\value{
A data frame with the genes' own annotation, then \code{pval}, \code{padj}, the method's columns and
\code{status}. Its row names are the genes. Where groups are stacked or names repeat, the genes are in a column
\code{ID} instead. Contrasts have a row for each gene and comparison. A result that is not about single genes, such as \code{"enrich"}, comes as its own table.
}
\seealso{\code{\link{ts_run}}, which has an example.}

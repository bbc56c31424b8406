# The R side of shapes.py: Rscript shapes.R install|limma|run FOLDER [PACKAGE]. Prints seconds.
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[2]
seconds <- function(work) system.time(work)[["elapsed"]]

install <- function() {
  seconds(utils::install.packages(arguments[3], folder, repos = NULL, type = "source", quiet = TRUE))
}

# One mixed model for each gene, so a few genes of one cell type stand for all.
limma <- function() {
  suppressPackageStartupMessages(library(SummarizedExperiment))
  study <- readRDS(file.path(folder, "study.rds"))
  parts <- if (is.list(study)) study else list(study)
  x <- parts[[1]]
  values <- head(assay(x), max(2, min(500, 2e7 / ncol(x)^2)))
  course <- splines::ns(log1p(x$time), 3)
  design <- if (is.null(x$group)) model.matrix(~course) else model.matrix(~ x$group * course)
  correlate <- function(y) suppressWarnings(limma::duplicateCorrelation(y, design, block = x$subject))
  correlate(head(values, 2))
  seconds(correlate(values)) * nrow(x) / nrow(values) * length(parts)
}

run <- function() {
  library(tsbridge, lib.loc = folder)
  suppressPackageStartupMessages(library(SummarizedExperiment))
  study <- readRDS(file.path(folder, "study.rds"))
  seconds(ts_results(suppressWarnings(ts_run(study, n_jobs = 1)), "growth_curve"))
}

cat(switch(arguments[1], install = install(), limma = limma(), run = run()))

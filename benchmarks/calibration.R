# limma with duplicateCorrelation: p-values with time as a factor, and as a 2-df spline of log time.
folder <- commandArgs(TRUE)[1]
samples <- read.csv(file.path(folder, "samples.csv"))
path <- file.path(folder, "values")
values <- matrix(readBin(path, "double", file.size(path) / 8), ncol = nrow(samples))
# The consensus correlation is a trimmed mean over genes, and costs a mixed model for each, so a sample gives it.
some <- round(seq(1, nrow(values), length.out = min(nrow(values), 400)))
test <- function(design) {
  correlation <- limma::duplicateCorrelation(values[some, ], design, block = samples$subject)$consensus
  fit <- limma::lmFit(values, design, block = samples$subject, correlation = correlation)
  limma::eBayes(fit[, -1])$F.p.value
}
designs <- list(model.matrix(~ factor(time), samples), model.matrix(~ splines::ns(log_time, 2), samples))
writeBin(unlist(lapply(designs, test)), file.path(folder, "pvalues"))

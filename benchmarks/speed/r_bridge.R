# The R side of r_bridge.py. Each function returns seconds.

best <- function(call, repeats = 3) min(replicate(repeats, system.time(call())[["elapsed"]]))

save_seconds <- function(x) best(function() saveRDS(x, tempfile()))

growth_curve_seconds <- function(x, package) {
  utils::install.packages(package, tempdir(), repos = NULL, type = "source", quiet = TRUE)
  growth_curve <- getExportedValue(loadNamespace("tsbridge", tempdir()), "ts_growth_curve")
  best(function() growth_curve(x, n_jobs = 1))
}

# The time is that of one mixed model for each gene, so every nth gene stands for all.
limma_seconds <- function(x, every) {
  values <- SummarizedExperiment::assay(x)[seq(1, nrow(x), by = every), ]
  design <- model.matrix(~ x$group * factor(x$time))
  loadNamespace("limma")
  every * best(repeats = 1, function() {
    logged <- log2(values)
    correlation <- limma::duplicateCorrelation(logged, design, block = x$subject)$consensus.correlation
    fit <- limma::eBayes(limma::lmFit(logged, design, block = x$subject, correlation = correlation))
    limma::topTable(fit, grep("time", colnames(design)), number = Inf)
  })
}

lmer_seconds <- function(x, n_random) {
  values <- SummarizedExperiment::assay(x)
  data <- data.frame(t = log1p(x$time), subject = x$subject)
  model <- list(
    y ~ t + I(t^2) + (1 | subject), y ~ t + I(t^2) + (t | subject), y ~ t + I(t^2) + (t + I(t^2) | subject)
  )[[n_random]]
  best(repeats = 2, function() {
    for (gene in seq_len(nrow(values))) {
      suppressWarnings(suppressMessages(lme4::lmer(model, cbind(data, y = values[gene, ]))))
    }
  })
}

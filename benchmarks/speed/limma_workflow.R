# What a limma user runs on a cohort with two groups: Rscript limma_workflow.R EXPRESSION SAMPLES OUT
suppressPackageStartupMessages(library(limma))
paths <- commandArgs(trailingOnly = TRUE)
samples <- read.delim(paths[2], row.names = 1)
values <- as.matrix(read.delim(paths[1], row.names = 1, check.names = FALSE))[, rownames(samples)]
values <- log2(pmax(values, min(values[values > 0])))

design <- model.matrix(~ group * factor(time), samples)
correlation <- duplicateCorrelation(values, design, block = samples$subject)$consensus.correlation
fit <- eBayes(lmFit(values, design, block = samples$subject, correlation = correlation))
write.table(topTable(fit, grep("time", colnames(design)), number = Inf), paths[3], sep = "\t", quote = FALSE)

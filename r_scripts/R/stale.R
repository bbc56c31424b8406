# A result records what it was computed from. This reads that record without starting Python.

require_current <- function(x, key, whose = "") {
  reason <- why_stale(x, key)
  if (!is.null(reason)) {
    stop(
      "The result ", quoted(key), whose, " is out of date: ", reason, ". Run the analysis again, or pass ",
      "allow_stale = TRUE for the old numbers.",
      call. = FALSE
    )
  }
}

why_stale <- function(x, key) {
  record <- stored(x)[[key]]
  for (role in intersect(c("key", "quality"), names(record[["params"]]))) {
    source <- record[["params"]][[role]]
    if (!source %in% result_keys(x) || !identical(stored(x)[[source]][["digest"]], record[["sources"]][[role]])) {
      return(paste0("it came from an earlier '", source, "'"))
    }
    reason <- why_stale(x, source)
    if (!is.null(reason)) {
      return(reason)
    }
  }
  if (is.null(record[["samples"]]) || !is.null(record[["outdated"]])) record[["outdated"]] else changed_input(x, record)
}

changed_input <- function(x, record) {
  before <- record[["samples"]]
  values <- tested_assay(x, record[["params"]][["layer"]])
  if (is.null(values)) {
    return("its values are gone")
  }
  if (ncol(values) != nrow(before)) {
    return(paste("it came from", nrow(before), "samples, and there are now", ncol(values)))
  }
  rows <- match(before[["sample"]], colnames(x))
  if (anyNA(rows)) rows <- seq_len(nrow(before)) # renamed, perhaps: the design and the values will tell
  if (!same_design(before, sample_table(x)[rows, , drop = FALSE], stored(x)$tsbridge$design)) {
    return("the design has changed")
  }
  sums <- gene_table(x)[[record[["checksums"]]]]
  genes <- unique(round(seq(1, nrow(values), length.out = min(nrow(values), 1e7 / ncol(values)))))
  for (name in intersect(c("values", "weights"), names(sums))) {
    if (name == "weights") values <- tested_assay(x, record[["params"]][["weights"]])
    if (is.null(values)) {
      return("its weights are gone")
    }
    part <- as.matrix(values[genes, rows, drop = FALSE])
    part[!is.finite(part)] <- -2.7182818 # as in Python's checksums
    gap <- abs(part %*% before[["multiplier"]] - sums[[name]][genes])
    if (any(gap > sums[[paste0(name, "_tolerance")]][genes])) {
      return(paste("the", name, "have changed"))
    }
  }
  NULL
}

# Only Python reads time labels, so of labels this compares which samples share one.
same_design <- function(before, samples, design) {
  roles <- intersect(c("time", "subject", "group", "technical"), names(design))
  covariates <- grep("^(slope|factor) ", names(before), value = TRUE)
  if (!setequal(sub("^\\w+ ", "", covariates), gsub("/", "_", design[["covariates"]])) ||
    !setequal(roles, intersect(c("time", "subject", "group", "technical"), names(before)))) {
    return(FALSE)
  }
  columns <- gsub("/", "_", c(unlist(design[roles]), sub("^\\w+ ", "", covariates)))
  same <- function(role, column) {
    old <- before[[role]]
    new <- samples[[match(column, gsub("/", "_", names(samples)))]]
    measured <- startsWith(role, "slope ") || (role == "time" && is.null(design[["time_labels"]]))
    if (measured && is.numeric(new)) {
      isTRUE(all.equal(as.numeric(new), as.numeric(old), tolerance = 1e-6))
    } else if (role == "group" && (is.character(new) || is.factor(new))) {
      identical(as.character(new), as.character(old))
    } else if (role == "time") {
      identical(old[match(new, new)], old) # two labels may name one time
    } else {
      identical(match(new, new), match(old, old))
    }
  }
  all(columns %in% gsub("/", "_", names(samples))) && all(mapply(same, c(roles, covariates), columns))
}

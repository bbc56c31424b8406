ts_run <- function(x, samples = NULL, time = NULL, subject = NULL, group = NULL, covariates = NULL,
                   technical = NULL, baseline = NULL, time_unit = NULL, scale = "auto", assay = NULL,
                   n_jobs = NULL, methods = NULL, params = list(), gene_sets = NULL,
                   time_labels = NULL, factors = NULL, slopes = NULL, independent = NULL, min_change = 0) {
  if (is.matrix(x) || is.data.frame(x) || inherits(x, "Matrix")) {
    x <- ts_data(x, samples)
  } else if (!is.null(samples)) {
    stop("samples goes with a matrix. Give the design by name, as in time = \"hour\".", call. = FALSE)
  }
  if (inherits(x, "DGEList")) x <- from_dge_list(x)
  kind_of(x) # refuses any other class before Python starts
  if (is.list(gene_sets) && !is.data.frame(gene_sets)) {
    gene_sets <- lapply(gene_sets, function(genes) I(as.character(genes)))
  }
  params <- lapply(params, portable_options)
  reply <- exchange(list(
    x = in_memory(x),
    samples = if (!is.null(samples)) as.data.frame(samples, optional = TRUE),
    design = list(
      time = time, subject = subject, group = group, covariates = covariates, technical = technical,
      baseline = baseline, time_unit = time_unit, factors = factors, slopes = slopes, independent = independent,
      time_labels = if (is.null(names(time_labels))) time_labels else as.list(time_labels)
    ),
    options = list(
      scale = scale, assay = assay, n_jobs = n_jobs, methods = methods, params = as.list(params),
      gene_sets = gene_sets, min_change = min_change
    )
  ))
  attach_changes(x, reply)
}

# A formula goes as its text, and named weights as a list, since Python sees no names on a vector.
portable_options <- function(options) {
  if (!is.list(options)) {
    return(options)
  }
  if (inherits(options[["formula"]], "formula")) options[["formula"]] <- deparse1(options[["formula"]])
  if (!is.null(names(options[["test"]]))) options[["test"]] <- as.list(options[["test"]])
  options
}

# Options are passed on by name, so their defaults and checks exist once, in Python.
one_method <- function(method) {
  force(method)
  function(x, samples = NULL, time = NULL, subject = NULL, group = NULL, covariates = NULL, technical = NULL,
           baseline = NULL, time_unit = NULL, scale = "auto", assay = NULL, ..., voom = NULL, missing = "auto",
           between = "auto", size_factors = "auto", n_jobs = NULL,
           time_labels = NULL, factors = NULL, slopes = NULL, independent = NULL) {
    if (sum(nzchar(names(list(...)))) < ...length()) stop("Options need names, as in order = 1.", call. = FALSE)
    params <- structure(list(list(...)), names = method)
    chosen <- list(voom = if (is.null(voom)) "auto" else voom, missing = missing, between = between,
                   size_factors = size_factors)
    params$normalize <- Filter(function(value) !identical(value, "auto"), chosen)
    ts_run(
      x, samples, time, subject, group, covariates, technical, baseline, time_unit, scale, assay, n_jobs,
      methods = method, params = params,
      time_labels = time_labels, factors = factors, slopes = slopes, independent = independent
    )
  }
}

ts_quadratic <- one_method("quadratic")
ts_growth_curve <- one_method("growth_curve")
ts_loocv <- one_method("loocv")
ts_compare_groups <- one_method("compare_groups")
ts_contrasts <- one_method("contrasts")
ts_linear_model <- one_method("linear_model")

# R's ways of writing an argument, in the forms that Python takes.

design_roles <- c("time", "subject", "group", "technical", "covariates", "factors", "slopes", "sample", "by")

# covariates = ~ sex + factor(batch) names the columns, and says that the second is a factor.
with_design_names <- function(arguments) {
  for (role in intersect(design_roles, names(arguments))) {
    if (!inherits(arguments[[role]], "formula")) next
    terms <- summands(arguments[[role]], role)
    kinds <- vapply(terms, kind_of_term, "", role)
    columns <- vapply(terms, all.vars, "")
    arguments[[role]] <- columns
    for (kind in intersect(c("factors", "slopes"), kinds)) {
      arguments[[kind]] <- union(with_design_names(arguments[kind])[[kind]], columns[kinds == kind])
    }
  }
  arguments
}

summands <- function(formula, role) {
  if (length(formula) != 2) stop(role, " takes a formula with nothing before the ~.", call. = FALSE)
  split <- function(term) {
    is_sum <- is.call(term) && deparse1(term[[1]]) %in% c("+", "(")
    if (is_sum) unlist(lapply(as.list(term)[-1], split)) else if (!is.numeric(term)) list(term)
  }
  unique(split(formula[[2]]))
}

kind_of_term <- function(term, role) {
  if (is.name(term)) {
    return("column")
  }
  kinds <- c(factor = "factors", as.factor = "factors", as.numeric = "slopes")
  kind <- if (role == "covariates" && length(term) == 2 && is.name(term[[2]])) kinds[deparse1(term[[1]])] else NA
  if (is.na(kind)) {
    stop(
      role, " takes a sum of columns, and ", quoted(deparse1(term)), " is not one. Store it as a column of its own, ",
      "or test your own model with ts_linear_model.",
      call. = FALSE
    )
  }
  unname(kind)
}

portable <- function(options) {
  if (inherits(options[["formula"]], "formula")) options[["formula"]] <- deparse1(options[["formula"]])
  sets <- options[["gene_sets"]]
  if (is.list(sets) && !is.data.frame(sets)) {
    options[["gene_sets"]] <- lapply(sets, function(genes) I(as.character(genes)))
  }
  if (is.numeric(options[["genes"]])) options[["genes"]] <- sprintf("%.0f", options[["genes"]]) # such as Entrez's
  if (is.null(options[["voom"]])) options[["voom"]] <- NULL # NULL leaves the choice to tsbridge
  if (is.list(options[["params"]])) {
    options[["params"]] <- lapply(options[["params"]], function(own) if (is.list(own)) portable(own) else own)
  }
  options
}

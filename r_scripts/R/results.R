ts_results <- function(x, key = NULL, group = NULL, number = Inf, sort.by = "pval", p.value = 1,
                       allow_stale = FALSE) {
  key <- choose_key(x, key)
  if (!allow_stale) require_current(x, key)
  record <- stored(x)[[key]]
  table <- record[["table"]]
  if (is.null(table)) {
    table <- gene_results(x, record, group)
  } else if (!is.null(group) && "group" %in% names(table)) {
    table <- table[table$group == group, , drop = FALSE]
  }
  if (p.value < 1) {
    table <- table[which(column_of(table, "padj") <= p.value), , drop = FALSE]
  }
  if (sort.by != "none" && (!missing(sort.by) || "pval" %in% names(table))) {
    table <- table[order(column_of(table, sort.by)), , drop = FALSE]
  }
  utils::head(table, number)
}

result_keys <- function(x) {
  names(Filter(function(entry) is.list(entry) && "tsbridge_version" %in% names(entry), stored(x)))
}

choose_key <- function(x, key) {
  keys <- result_keys(x)
  if (is.null(key) && length(keys) == 1) {
    return(keys)
  }
  if (length(key) != 1 || !key %in% keys) {
    stop(
      if (is.null(key)) "Name a result with key." else paste0("There is no result ", quoted(key), "."),
      " Stored results: ", quoted(keys), ".",
      call. = FALSE
    )
  }
  key
}

# A run's table is a nested column of the gene table. The user's own columns lead, as in limma's topTable.
gene_results <- function(x, record, group) {
  genes <- as.list(gene_table(x))
  tables <- as.vector(record[["tables"]])
  groups <- unlist(lapply(record[["runs"]][tables], `[[`, "group"), use.names = FALSE)
  if (!is.null(group)) {
    if (!all(group %in% groups)) {
      stop("There is no result for group ", quoted(group), ". The groups are: ", quoted(groups), ".", call. = FALSE)
    }
    tables <- tables[groups %in% group]
    groups <- groups[groups %in% group]
  }
  nested <- Filter(function(column) length(dim(column)) == 2, genes)
  results <- lapply(tables, function(name) {
    found <- intersect(c(name, paste0(name, ".table")), names(nested))
    if (!length(found)) {
      stop("The gene table has lost its column '", name, "'. Run the analysis again.", call. = FALSE)
    }
    as.data.frame(nested[[found[1]]], optional = TRUE)
  })
  ours <- c("low_expression", unlist(lapply(stored(x)[result_keys(x)], `[[`, "var")), names(results[[1]]))
  annotation <- Filter(function(column) is.atomic(column) && is.null(dim(column)), genes[!names(genes) %in% ours])
  labels <- gene_names(x)
  if (is.null(labels)) labels <- as.character(seq_len(nrow(results[[1]])))
  as_row_names <- length(results) == 1 && !anyDuplicated(labels) && !anyNA(labels)
  if (!as_row_names) annotation <- c(list(ID = labels), annotation)
  columns <- lapply(annotation, rep, length(results))
  if (length(results) > 1) columns <- c(columns, list(group = factor(rep(groups, each = length(labels)), groups)))
  stacked <- do.call(Map, c(list(f = c), results))
  table <- list2DF(c(columns, stacked))
  if (as_row_names) rownames(table) <- labels
  table
}

column_of <- function(table, name) {
  if (!name %in% names(table)) {
    stop("There is no column ", quoted(name), ". The columns are: ", quoted(names(table)), ".", call. = FALSE)
  }
  table[[name]]
}

quoted <- function(names) if (length(names)) paste0("'", names, "'", collapse = ", ") else "none"

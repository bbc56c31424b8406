# Figures as ggplot objects. Python's tables say what is drawn, and their attributes give labels and colours.

utils::globalVariables(".data")

ts_plot_courses <- function(x, genes, key = NULL, group = NULL, subjects = FALSE, spacing = "auto", ncol = NULL) {
  table <- plot_table("get.courses", x, list(genes = genes, key = key, group = group, spacing = spacing))
  if (subjects && all(is.na(table$subject))) {
    stop("subjects = TRUE needs a design with subjects.", call. = FALSE)
  }
  about <- attributes(table)
  has_groups <- !all(is.na(table$group))
  if (!has_groups) table$group <- factor("all")
  by <- if (is_cell_types(x)) names(table)[1]
  titles <- if (is.null(by)) trimws(paste(table$label, table$note, sep = "\n")) else as.character(table$label)
  table$panel <- factor(titles, unique(titles))
  series <- do.call(paste, table[c(by, "gene", "group")])
  table$has_curve <- series %in% series[table$part == "curve"]

  part <- function(name) function(table) table[table$part == name, ]
  lone_means <- function(table) table[table$part == "mean" & !table$has_curve, ]
  # An interval that is cut must run off the panel, or it would seem to end there.
  interval <- ggplot2::aes(
    ymin = ifelse(.data$lower < .data$y_min, -Inf, .data$lower),
    ymax = ifelse(.data$upper > .data$y_max, Inf, .data$upper)
  )
  own_line <- ggplot2::aes(group = interaction(.data$subject, .data$group))
  crowded <- max(0, tabulate(factor(series[table$part == "point"]))) > 100
  ggplot2::ggplot(table, ggplot2::aes(.data$time, .data$value, colour = .data$group, fill = .data$group)) +
    list(if (subjects) ggplot2::geom_line(own_line, visits, linewidth = 0.25, alpha = 0.4)) +
    ggplot2::geom_ribbon(interval, part("curve"), colour = NA, alpha = 0.1, show.legend = FALSE) +
    ggplot2::geom_point(data = part("point"), size = if (crowded) 0.9 else 1.5, alpha = 0.4, stroke = 0) +
    ggplot2::geom_line(data = part("curve"), linewidth = 0.7) +
    ggplot2::geom_line(data = lone_means, linewidth = 0.4, linetype = "dashed", show.legend = FALSE) +
    ggplot2::geom_linerange(interval, part("mean"), linewidth = 0.4, na.rm = TRUE, show.legend = FALSE) +
    ggplot2::geom_point(data = part("mean"), shape = 23, size = 1.8, colour = "white", stroke = 0.3) +
    time_scale(about) +
    ggplot2::scale_colour_manual(
      values = about$palette, aesthetics = c("colour", "fill"), guide = if (has_groups) "legend" else "none"
    ) +
    panels(table, by, "panel", ncol, "free_y") +
    ggplot2::labs(x = about$xlabel, y = about$ylabel, colour = NULL, fill = NULL) +
    plain_theme()
}

ts_plot_volcano <- function(x, key = NULL, group = NULL, contrast = NULL, genes = NULL, n_genes = 10,
                            min_change = NULL, ncol = NULL) {
  options <- list(
    key = key, group = group, contrast = contrast, genes = genes, n_genes = n_genes, min_change = min_change
  )
  table <- plot_table("get.volcano", x, options)
  if (!nrow(table)) stop("No gene was tested, so there is nothing to draw.", call. = FALSE)
  about <- attributes(table)
  by <- if (is_cell_types(x)) names(table)[1]
  table <- table[order(table$significant), ] # so that they are drawn on top
  signed <- "down" %in% about$directions
  named <- placed_labels(table, c(by, "contrast"))
  threshold <- about$min_change * if (signed) c(-1, 1) else 1
  room <- room_for(named, c(ncol, panels_across(table, by))[1])
  has_titles <- any(nzchar(levels(table$contrast)))
  ggplot2::ggplot(table, ggplot2::aes(.data$size, .data$significance)) +
    list(if (about$min_change > 0) ggplot2::geom_vline(xintercept = threshold, colour = "grey60", linetype = 3)) +
    ggplot2::geom_point(ggplot2::aes(colour = .data$direction), size = 1.2, alpha = 0.6, stroke = 0) +
    ggplot2::geom_segment(ggplot2::aes(xend = .data$x, yend = .data$y), named, colour = "grey50", linewidth = 0.2) +
    ggplot2::geom_text(ggplot2::aes(.data$x, .data$y, label = .data$label, hjust = .data$hjust), named, size = 2.7) +
    ggplot2::scale_x_continuous(expand = ggplot2::expansion(0.03 + room)) +
    ggplot2::scale_colour_manual(values = about$palette) +
    ggplot2::guides(colour = ggplot2::guide_legend(override.aes = list(size = 2.5, alpha = 1))) +
    panels(table, by, if (has_titles) "contrast", ncol, "fixed") +
    ggplot2::labs(x = about$xlabel, y = about$ylabel, colour = about$rule) +
    plain_theme()
}

plot_table <- function(name, x, options) {
  if (!requireNamespace("ggplot2", quietly = TRUE)) {
    stop("Figures need ggplot2: install.packages(\"ggplot2\").", call. = FALSE)
  }
  tables <- call_python(name, x, options, apart = TRUE)
  palette <- function(table) {
    about <- attributes(table)
    structure(as.vector(about$colours), names = c(about$groups, about$directions, "all")[seq_along(about$colours)])
  }
  colours <- if (is.data.frame(tables)) palette(tables) else unlist(lapply(unname(tables), palette))
  structure(stack_tables(tables, by_column(x)), palette = colours[!duplicated(names(colours))])
}

# A shared baseline has no means of its own, and starts its subjects' lines in every group.
visits <- function(table) {
  points <- table[table$part == "point", ]
  groups <- unique(table$group[table$part == "mean"])
  do.call(rbind, c(list(points[0, ]), lapply(groups, function(group) {
    own <- points[points$group == group | !points$group %in% groups, ]
    own$group[] <- group
    own
  })))
}

# The data stay in real times, so that a user can add to the figure.
time_scale <- function(about) {
  options <- list(breaks = as.vector(about$ticks), labels = as.vector(about$tick_labels), minor_breaks = NULL)
  if (!is.null(shift <- about$time_shift)) {
    name <- intersect(c("transform", "trans"), names(formals(ggplot2::scale_x_continuous)))[1]
    options[[name]] <- scales::trans_new("shifted log", function(x) log(x + shift), function(x) exp(x) - shift)
  }
  do.call(ggplot2::scale_x_continuous, options)
}

# Names stand in a column on each side of the points, each on a line of its own.
placed_labels <- function(table, panel_columns) {
  side <- do.call(paste, c(table[panel_columns], list(table$size < 0)))
  table$x <- stats::ave(abs(table$size), side, FUN = max) + 0.04 * diff(range(table$size))
  table$x <- ifelse(table$size < 0, -table$x, table$x)
  rows <- which(table$named)[order(-table$significance[table$named])]
  named <- table[rows, ]
  gap <- 0.055 * max(table$significance)
  lines <- function(wanted) {
    steps <- gap * (seq_along(wanted) - 1)
    pmax(cummin(wanted + steps) - steps, rev(steps))
  }
  named$y <- if (length(rows)) stats::ave(named$significance, side[rows], FUN = lines) else numeric()
  named$hjust <- as.numeric(named$size < 0)
  named
}

# On each side, as a share of the points' range: what the longest name takes in a figure 8 inches wide.
room_for <- function(named, across) {
  longest <- function(side) max(0, nchar(as.character(named$label[side])))
  share <- pmin(0.33, 0.08 * c(longest(named$x < 0), longest(named$x > 0)) * across / 7.3)
  share / (1 - sum(share))
}

panels_across <- function(table, by) {
  types <- if (is.null(by)) 1 else nlevels(table[[by]])
  is_grid <- !is.null(by) && types <= most_side_by_side && any(nzchar(levels(table$contrast)))
  if (is_grid) types else ggplot2::wrap_dims(types * nlevels(table$contrast))[2]
}

# Cell types get a column each, unless there are more than this.
most_side_by_side <- 8

panels <- function(table, by, column, ncol, scales) {
  vars <- function(names) do.call(ggplot2::vars, lapply(names, as.name))
  if (length(c(by, column)) == 2 && is.null(ncol) && nlevels(table[[by]]) <= most_side_by_side) {
    ggplot2::facet_grid(vars(column), vars(by), scales = scales)
  } else if (length(c(by, column))) {
    ggplot2::facet_wrap(vars(c(column, by)), ncol = ncol, scales = scales)
  }
}

plain_theme <- function() {
  ggplot2::theme_bw() +
    ggplot2::theme(
      panel.grid = ggplot2::element_blank(), strip.background = ggplot2::element_blank(), legend.position = "top"
    )
}

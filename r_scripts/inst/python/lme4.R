# lmer's fits for a block of genes, through the stages that lmer() itself calls (see ?lme4::modular).
# The model is parsed once for each candidate and pattern of missing values. Every fit starts afresh.

# values, weights: samples x genes. fixed, random: one matrix for each candidate. wanted: genes x candidates.
fit_block <- function(values, weights, groups, fixed, random, wanted, reml) {
  size <- ncol(random[[1]])
  loglik <- array(NaN, dim(wanted))
  converged <- array(FALSE, dim(wanted))
  relative_cov <- array(NaN, c(dim(wanted), size, size))
  pattern <- apply(is.na(values), 2, function(missing) paste(c("missing", which(missing)), collapse = " "))
  for (candidate in seq_along(fixed)) {
    chosen <- which(wanted[, candidate])
    for (genes in split(chosen, pattern[chosen])) {
      seen <- !is.na(values[, genes[1]])
      model <- or_null(parse_model(groups, fixed[[candidate]], random[[candidate]], seen, reml))
      for (gene in genes) {
        fit <- or_null(fit_gene(model, values[seen, gene], weights[seen, gene]))
        if (!is.null(fit)) {
          loglik[gene, candidate] <- -fit$deviance / 2
          converged[gene, candidate] <- !fit$warned
          relative_cov[gene, candidate, , ] <- tcrossprod(lower_triangle(fit$theta, size))
        }
      }
    }
  }
  list(loglik = loglik, relative_cov = relative_cov, converged = converged)
}

or_null <- function(expression) tryCatch(expression, error = function(condition) NULL)

lower_triangle <- function(theta, size) {
  factor <- matrix(0, size, size)
  factor[lower.tri(factor, diag = TRUE)] <- theta
  factor
}

parse_model <- function(groups, fixed, random, seen, reml) {
  data <- list(
    y = numeric(sum(seen)), x = fixed[seen, , drop = FALSE], z = random[seen, , drop = FALSE],
    group = factor(groups[seen])
  )
  # The caller has checked the design, and allows more random effects than values.
  control <- lme4::lmerControl(
    check.nobs.vs.nRE = "ignore", check.nobs.vs.nlev = "ignore", check.nlev.gtr.1 = "ignore",
    check.rankX = "ignore", check.scaleX = "ignore"
  )
  lme4::lFormula(y ~ 0 + x + (0 + z | group), data, REML = reml, control = control)
}

fit_gene <- function(model, y, weights) {
  model$fr$y <- y
  model$fr[["(weights)"]] <- weights
  # lme4 writes into these two while it fits, so each gene needs its own.
  start <- model$reTrms$theta
  model$reTrms$theta <- start + 0
  model$reTrms$Lambdat@x <- model$reTrms$Lambdat@x + 0
  deviance <- lme4::mkLmerDevfun(model$fr, model$X, model$reTrms, REML = model$REML)
  fit <- minimise(deviance, start, model$reTrms$lower)
  # With a variance near 0, the search can stall, or be held by the bound on the wrong side of a correlation.
  # The deviance ignores the sign of each column of the factor, so a new search may do without the bound.
  for (retry in 1:3) {
    if (!fit$warned && (length(start) == 1 || all(abs(fit$theta[start == 1]) > 0.05))) break
    again <- minimise(deviance, start / (2 * retry), rep(-Inf, length(start)))
    gain <- fit$deviance - again$deviance
    if (gain > 0 || (fit$warned && gain > -1e-6)) fit <- again
    if (gain < 1e-5) break
  }
  if (is.finite(fit$deviance)) fit
}

minimise <- function(deviance, start, lower) {
  warned <- FALSE
  found <- withCallingHandlers(
    lme4::nloptwrap(start, deviance, lower, rep(Inf, length(start)), list(xtol_rel = 1e-6, xtol_abs = 1e-6)),
    warning = function(condition) {
      warned <<- TRUE
      invokeRestart("muffleWarning")
    }
  )
  list(theta = found$par, deviance = found$fval, warned = warned || found$conv != 0)
}

# Makes mixed_models.json: simulated data, and lme4's and lmerTest's answers for it.
# Run from this folder: Rscript mixed_models.R
suppressMessages(library(lmerTest))
set.seed(1)
control <- lmerControl(
  calc.derivs = FALSE, check.nobs.vs.nRE = "ignore", check.conv.singular = "ignore", check.scaleX = "ignore",
  optCtrl = list(xtol_abs = 1e-8, ftol_abs = 1e-10, xtol_rel = 0)
)
standardise <- function(columns) qr.Q(qr(columns)) * sqrt(nrow(columns))

cohort <- function(subjects, times, missed) {
  visits <- expand.grid(time = times, subject = seq_len(subjects))
  visits[visits$subject == 1 | visits$time == times[1] | runif(nrow(visits)) > missed, ]
}

# One gene for each SD of the random effects, so that both singular and interior optima occur.
simulate_genes <- function(subject, Z, sds, mean) {
  sapply(sds, function(sd) {
    effects <- matrix(rnorm(max(subject) * ncol(Z), sd = sd), ncol = ncol(Z))
    round(mean + rowSums(standardise(Z) * effects[subject, ]) + rnorm(length(subject)), 3)
  })
}

single_model <- function(visits, r, reml, weighted = FALSE, holes = 0, mean = 8, unit = 1, sds = c(0, 0.2, 0.6, 3)) {
  x <- round(log1p(visits$time), 2) * unit
  X <- unname(cbind(1, x, x^2)[, seq_len(max(r, 2))])
  Z <- X[, seq_len(r), drop = FALSE]
  Y <- simulate_genes(visits$subject, Z, sds, mean)
  Y[sample(length(Y), holes)] <- NA
  weights <- matrix(if (weighted) round(exp(rnorm(length(Y))), 2) else 1, nrow(Y), ncol(Y))
  g <- factor(visits$subject)
  # lmerTest differentiates numerically, which is accurate only on a well-scaled Z. The model is the same.
  scaled <- standardise(Z)
  fits <- lapply(seq_along(sds), function(gene) {
    y <- Y[, gene]
    w <- weights[, gene]
    given <- lme4::lmer(y ~ 0 + X + (0 + Z | g), weights = w, REML = reml, control = control)
    fit <- lmer(y ~ 0 + X + (0 + scaled | g), weights = w, REML = reml, control = control)
    table <- unname(coef(summary(fit)))
    back <- qr.solve(Z, scaled)
    list(
      best_loglik = max(logLik(given), logLik(fit)), loglik = c(logLik(fit)),
      beta = table[, 1], se = table[, 2], df = table[, 3],
      sigma2 = sigma(fit)^2, cov_re = back %*% VarCorr(fit)$g[, ] %*% t(back),
      least_sd = sqrt(max(min(eigen(VarCorr(fit)$g[, ])$values), 0)) / sigma(fit)
    )
  })
  list(Y = Y, X = X, Z = Z, groups = visits$subject, weights = if (weighted) weights, reml = reml, fits = fits)
}

times <- c(0, 1, 2, 4, 8, 24)
models <- list()
for (r in 1:3) {
  cases <- list(
    balanced_reml = single_model(cohort(8, times, 0), r, TRUE),
    missed_ml = single_model(cohort(12, times, 0.25), r, FALSE),
    tiny_reml = single_model(cohort(4, times[-1], 0.15), r, TRUE),
    tiny_ml = single_model(cohort(3, times, 0.15), r, FALSE),
    weights_and_holes = single_model(cohort(10, times, 0.1), r, TRUE, weighted = TRUE, holes = 15),
    weights_ml = single_model(cohort(6, times, 0.1), r, FALSE, weighted = TRUE),
    badly_scaled = single_model(cohort(8, times, 0.1), r, TRUE, mean = 1e4, unit = 100, sds = c(0, 1, 10))
  )
  models[paste(names(cases), r, sep = "_")] <- cases
}
models$huge_ratio_1 <- single_model(cohort(8, times, 0.25), 1, TRUE, sds = c(30, 300))
models$large_cohort_1 <- single_model(cohort(60, times, 0.3), 1, TRUE, sds = c(0, 1))

# The whole growth-curve procedure, on raw powers of time + 1, with a covariate.
raw_terms <- function(x, powers) {
  terms <- sapply(powers, function(p) if (p == 0) log(x) else x^p)
  if (anyDuplicated(powers)) terms[, 2] <- terms[, 1] * log(x)
  terms
}

growth_search <- function(visits, orders, random, truths) {
  powers <- c(-2, -1, -0.5, 0, 0.5, 1, 2, 3)
  pairs <- subset(expand.grid(a = powers, b = powers), a <= b)
  candidates <- c(if (1 %in% orders) as.list(powers), if (2 %in% orders) Map(c, pairs$a, pairs$b))
  x <- visits$time + 1
  subject <- factor(visits$subject)
  age <- round(rnorm(nlevels(subject), 40, 10))[subject]
  genes <- lapply(truths, function(truth) {
    own <- if (random == "curve") cbind(1, log(x)) else matrix(1, length(x))
    y <- round(truth(x) + 0.02 * age + 0.3 * simulate_genes(visits$subject, own, 1, 0)[, 1], 3)
    model <- function(powers, reml, fitter) {
      terms <- raw_terms(x, powers)
      Z <- if (random == "curve") standardise(cbind(1, terms)) else matrix(1, length(x))
      fitter(y ~ terms + age + (0 + Z | subject), REML = reml, control = control)
    }
    aic <- sapply(candidates, function(powers) AIC(model(powers, FALSE, lme4::lmer)) + 2 * length(powers))
    best <- candidates[[which.min(aic)]]
    fit <- model(best, TRUE, lmer)
    table <- unname(coef(summary(fit)))
    curve <- seq_len(length(best) + 1)
    at_mean_age <- cbind(1, raw_terms(times + 1, best), mean(age))
    list(
      y = y, powers = I(best), aic = min(aic), beta = table[curve, 1], sd_residual = sigma(fit),
      pval_wald = max(2 * pnorm(-abs(table[curve[-1], 4]))),
      pval_nominal = contest(fit, diag(nrow(table))[curve[-1], , drop = FALSE])[["Pr(>F)"]],
      mean = drop(at_mean_age %*% fixef(fit)), se = sqrt(rowSums(at_mean_age %*% as.matrix(vcov(fit)) * at_mean_age)),
      fitted = unname(fitted(fit))
    )
  })
  list(time = visits$time, subject = visits$subject, age = age, genes = genes)
}

truths <- list(function(x) 0 * x, function(x) -1 / x, function(x) x / 30, function(x) 0.7 * exp(-log(x / 4)^2))
searches <- list(
  intercept = growth_search(cohort(10, times, 0.2), 1:2, "intercept", truths),
  curve_1 = growth_search(cohort(10, times, 0.2), 1, "curve", truths[2:3]),
  curve_2 = growth_search(cohort(12, times, 0.1), 2, "curve", truths[4])
)

versions <- sapply(c("lme4", "lmerTest"), function(name) format(packageVersion(name)), simplify = FALSE)
jsonlite::write_json(
  list(versions = versions, models = models, searches = searches), "mixed_models.json",
  digits = I(10), auto_unbox = TRUE, null = "null", na = "null"
)

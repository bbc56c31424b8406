test_that("a result is refused once its samples, design or values change", {
  need_command()
  skip_if_not_installed("SummarizedExperiment")
  data <- study()
  data$samples$batch <- rep(1:2, 20)
  se <- SummarizedExperiment::SummarizedExperiment(list(signal = data$values), colData = data$samples)
  se <- suppressWarnings(ts_run(se,
    time = "hour", subject = "mouse", group = "diet", covariates = "batch", methods = c("quadratic", "cluster")
  ))
  for (key in c("quadratic", "cluster")) {
    expect_null(why_stale(se, key))
    expect_null(why_stale(se[c(7, 2), 40:1], key))
    expect_match(why_stale(se[, -1], key), "from 40 samples")
  }
  for (column in c("hour", "mouse", "diet", "batch")) {
    swapped <- se
    swapped[[column]][c(1, 22)] <- se[[column]][c(22, 1)]
    expect_match(why_stale(swapped, "quadratic"), "design has changed")
  }
  other <- ts_quadratic(se, time = "hour", subject = "mouse", group = "diet", covariates = "batch", baseline = "lean",
                        key_added = "other")
  expect_match(why_stale(other, "quadratic"), "design has changed")
  edited <- se
  SummarizedExperiment::assay(edited, "logvalues")[3, 3] <- 1
  expect_error(ts_results(edited, "cluster"), "values have changed")
  expect_identical(ts_results(edited, "quadratic", allow_stale = TRUE), ts_results(se, "quadratic"))
  expect_match(why_stale(ts_quadratic(se, alpha0 = 1e-3), "cluster"), "earlier 'quadratic'")
})

test_that("every kind of object keeps its result current", {
  need_command()
  skip_if_not_installed("Biobase")
  data <- study()
  set <- Biobase::ExpressionSet(log2(data$values), Biobase::AnnotatedDataFrame(data$samples))
  expect_null(why_stale(ts_quadratic(set, time = "hour", subject = "mouse"), "quadratic"))
  expect_null(why_stale(ts_quadratic(data$values, data$samples, time = "hour", subject = "mouse"), "quadratic"))
})

# Skipping is for a machine without Python. In CI it would hide a failure.
need_command <- function() {
  if (!nzchar(Sys.getenv("CI"))) skip_if(inherits(try(find_command(), silent = TRUE), "try-error"), "no command")
}

awkward <- "time `h` \"x\" '\u00e9' $(false); stop()"

# The first gene rises. The values are unlogged, so that normalisation has work to do.
study <- function() {
  set.seed(1)
  samples <- expand.grid(hour = c(0, 1, 2, 4, 8), mouse = 1:4, diet = c("lean", "fat"))
  samples$mouse <- paste0(samples$diet, samples$mouse)
  rownames(samples) <- paste0(samples$mouse, "_", samples$hour)
  values <- matrix(rnorm(30 * 40, 9, 0.3), 30, dimnames = list(paste0("g", 1:30), rownames(samples)))
  values[1, ] <- values[1, ] + samples$hour / 2
  list(values = 2^values, samples = samples)
}

# What every call from Python goes through.

# Returns the value and the message of any error, so that R prints nothing itself.
attempt <- function(f, arguments) {
  tryCatch(
    list(suppressPackageStartupMessages(do.call(f, arguments, quote = TRUE)), character()),
    error = function(condition) list(NULL, conditionMessage(condition)),
    interrupt = function(condition) list(NULL, "R was interrupted.")
  )
}

save_plain <- function(x, path) saveRDS(x, path, compress = FALSE)

working_version <- function(package) {
  loadNamespace(package)
  if (package == "lme4") {
    # lme4 loads even when it was built for another release of Matrix. Only a fit shows it.
    lme4::lmer(Yield ~ (1 | Batch), lme4::Dyestuff)
  }
  as.character(utils::packageVersion(package))
}

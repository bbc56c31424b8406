# Everything that the user gave travels in a file. The command line holds only the name of our own folder.
exchange <- function(request) {
  command <- find_command()
  folder <- tempfile("tsbridge")
  dir.create(folder, mode = "0700")
  on.exit(unlink(folder, recursive = TRUE))
  saveRDS(request, file.path(folder, "request.rds"), compress = FALSE)
  status <- system2(command, c("r-exchange", shQuote(folder)), env = users_library_path())
  if (status != 0 || !file.exists(file.path(folder, "reply.rds"))) {
    stop(command, " stopped with status ", status, " before it had a result.", call. = FALSE)
  }
  reply <- readRDS(file.path(folder, "reply.rds"))
  for (text in reply$warnings) warning(text, call. = FALSE, domain = NA)
  if (!is.null(reply$error)) stop(reply$error, call. = FALSE, domain = NA)
  reply
}

# R puts the system's libraries first, so that a Python from pyenv or conda would load the system's libpython.
users_library_path <- function() {
  script <- file.path(R.home("etc"), "ldpaths")
  if (!file.exists(script)) {
    return(character())
  }
  added <- system2("sh", c("-c", shQuote('. "$0" && echo "$R_LD_LIBRARY_PATH"'), shQuote(script)), stdout = TRUE)
  folders <- function(path) unlist(strsplit(path, ":", fixed = TRUE))
  own <- setdiff(folders(Sys.getenv("LD_LIBRARY_PATH")), folders(added))
  paste0("LD_LIBRARY_PATH=", shQuote(paste(own, collapse = ":")))
}

find_command <- function() {
  name <- getOption("tsbridge.command", Sys.getenv("TSBRIDGE_COMMAND", "tsbridge"))
  command <- Sys.which(path.expand(name))
  if (!nzchar(command)) {
    stop(
      "Cannot find the command '", name, "'. Install the Python package tsbridge. If its command is not on ",
      "R's PATH, give the full path: options(tsbridge.command = \"/path/to/bin/tsbridge\").",
      call. = FALSE
    )
  }
  unname(command)
}

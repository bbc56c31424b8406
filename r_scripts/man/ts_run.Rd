\name{ts_run}
\alias{ts_run}
\alias{ts_quadratic}
\alias{ts_growth_curve}
\alias{ts_loocv}
\alias{ts_compare_groups}
\alias{ts_contrasts}
\alias{ts_linear_model}
\alias{tsbridge-package}
\title{Analyse a time course}
\description{
Normalise the values, test every gene, and return the object with the results in place.

\code{ts_quadratic} sorts genes into nine patterns, or OTHER, by step-down quadratic regression.
\code{ts_growth_curve} finds the genes that change, says how much and when, and fits a fractional polynomial.
\code{ts_loocv} scores how well each gene's replicates agree.
\code{ts_compare_groups} tests whether groups differ, and describes each group minus the reference.
\code{ts_contrasts} gives the log fold change and its p-value at each time.
\code{ts_run} runs each of these that the design allows, and warns of any that it skips. With two times or named
stages, \code{"anova"} takes the place of the curves.
\code{ts_linear_model} tests terms of a formula of your own.
}
\usage{
ts_run(x, samples = NULL, time = NULL, subject = NULL, group = NULL,
       covariates = NULL, technical = NULL, baseline = NULL, time_unit = NULL,
       scale = "auto", assay = NULL, n_jobs = NULL, methods = NULL,
       params = list(), gene_sets = NULL,
       time_labels = NULL, factors = NULL, slopes = NULL, independent = NULL,
       min_change = 0)

ts_quadratic(x, samples = NULL, time = NULL, subject = NULL, group = NULL,
       covariates = NULL, technical = NULL, baseline = NULL, time_unit = NULL,
       scale = "auto", assay = NULL, ..., voom = NULL,
       missing = "auto", between = "auto", size_factors = "auto", n_jobs = NULL,
       time_labels = NULL, factors = NULL, slopes = NULL, independent = NULL)

ts_growth_curve(x, samples = NULL, time = NULL, subject = NULL, group = NULL,
       covariates = NULL, technical = NULL, baseline = NULL, time_unit = NULL,
       scale = "auto", assay = NULL, ..., voom = NULL,
       missing = "auto", between = "auto", size_factors = "auto", n_jobs = NULL,
       time_labels = NULL, factors = NULL, slopes = NULL, independent = NULL)

ts_loocv(x, samples = NULL, time = NULL, subject = NULL, group = NULL,
       covariates = NULL, technical = NULL, baseline = NULL, time_unit = NULL,
       scale = "auto", assay = NULL, ..., voom = NULL,
       missing = "auto", between = "auto", size_factors = "auto", n_jobs = NULL,
       time_labels = NULL, factors = NULL, slopes = NULL, independent = NULL)

ts_compare_groups(x, samples = NULL, time = NULL, subject = NULL, group = NULL,
       covariates = NULL, technical = NULL, baseline = NULL, time_unit = NULL,
       scale = "auto", assay = NULL, ..., voom = NULL,
       missing = "auto", between = "auto", size_factors = "auto", n_jobs = NULL,
       time_labels = NULL, factors = NULL, slopes = NULL, independent = NULL)

ts_contrasts(x, samples = NULL, time = NULL, subject = NULL, group = NULL,
       covariates = NULL, technical = NULL, baseline = NULL, time_unit = NULL,
       scale = "auto", assay = NULL, ..., voom = NULL,
       missing = "auto", between = "auto", size_factors = "auto", n_jobs = NULL,
       time_labels = NULL, factors = NULL, slopes = NULL, independent = NULL)

ts_linear_model(x, samples = NULL, time = NULL, subject = NULL, group = NULL,
       covariates = NULL, technical = NULL, baseline = NULL, time_unit = NULL,
       scale = "auto", assay = NULL, ..., voom = NULL,
       missing = "auto", between = "auto", size_factors = "auto", n_jobs = NULL,
       time_labels = NULL, factors = NULL, slopes = NULL, independent = NULL)
}
\arguments{
\item{x}{A SummarizedExperiment or a subclass of it, an ExpressionSet, a DGEList, or a matrix of genes by
  samples. A DGEList comes back as a matrix does.}
\item{samples}{With a matrix: a data frame with a row for each sample. The matrix's column names are looked up
  in its row names or in one of its columns.}
\item{time}{The sample column of times: numbers, or labels such as \code{"30 min"} and \code{"day 3"}. A factor
  is read by its labels. Without \code{time}, the design stored in \code{x} is used.}
\item{subject}{The column that says who was sampled repeatedly. Leave it out for independent replicates.}
\item{group}{The column of treatments or strains. Each test runs once for each group.}
\item{covariates}{The names of columns to adjust for.}
\item{technical}{A column whose labels mark technical replicates, which are averaged.}
\item{baseline}{The group label of samples that start every group.}
\item{time_unit}{The unit of the results, such as \code{"h"}.}
\item{time_labels}{Times for labels, as in \code{c(Baseline = 0, Discharge = 14)}. Labels alone give an order.}
\item{factors, slopes}{Covariates to take as a factor, or as a slope, whatever their values look like.}
\item{independent}{\code{TRUE} if each sample is a specimen of its own, whatever the sample columns suggest.}
\item{scale}{What the values are: \code{"counts"}, \code{"linear"}, \code{"as_is"} (logged already),
  \code{"ct"} (qPCR cycles) or \code{"auto"}.}
\item{assay}{The name of the assay to normalise. By default it is the first, and an object that tsbridge has
  normalised is not normalised again. If either assay has changed since, an error asks which to use.}
\item{\dots}{Any option of the Python function of the same name; see Options.}
\item{voom}{Whether counts get precision weights. By default they do when library sizes differ more than
  threefold.}
\item{missing}{A value that means "not measured", such as 0, or \code{NULL} for none.}
\item{between}{Normalisation between samples, for values other than counts: \code{"median"},
  \code{"quantile"} or \code{NULL}. By default, loading is corrected if the values show that it differs.}
\item{size_factors}{A sample column or an assay of your own factors or offsets, or \code{NULL} for TMM. By
  default, those of a DESeqDataSet or a DGEList are used.}
\item{n_jobs}{The number of workers; by default, all cores.}
\item{methods}{The methods to run, all of which must then succeed: \code{"loocv"}, \code{"quadratic"},
  \code{"growth_curve"}, \code{"compare_groups"}, \code{"contrasts"}, \code{"linear_model"}, \code{"anova"},
  \code{"spline"}, \code{"order_restricted"}, \code{"normality"}, \code{"cluster"} or \code{"reliability"}.}
\item{params}{Options by step, such as \code{list(quadratic = list(time_transform = "log"))}. The steps are
  \code{normalize}, the methods and \code{enrich}.}
\item{min_change}{The smallest change that counts; on the log2 scale, 1 is twofold. The contrasts are tested
  against it, and clusters and enrichment leave smaller changes out of their lists.}
\item{gene_sets}{For enrichment: the path of a GMT file, a named list of genes, or a data frame of genes and
  terms.}
}
\section{Options}{
Options keep their Python names and defaults. \code{NULL} is \code{None}, and \code{I(1)} is a list of one value.
A misspelt name gets an error that suggests the right one.
\describe{
\item{\code{ts_quadratic}}{\code{time_transform}, \code{alpha0}, \code{alpha1}, \code{adjust}, \code{moderate},
  \code{random} and others.}
\item{\code{ts_growth_curve}}{\code{order}, \code{random}, \code{shift}, \code{powers}, \code{backend},
  \code{test}, \code{moderate}, \code{alpha} and others.}
\item{\code{ts_loocv}}{\code{alpha}, \code{rng} and others.}
\item{\code{ts_compare_groups}}{\code{reference} and others.}
\item{\code{ts_contrasts}}{\code{compare}, \code{min_change}, \code{reference} and others.}
\item{\code{ts_linear_model}}{\code{formula}, such as \code{~ genotype * C(hour)}, and \code{test}, such as
  \code{"genotype:C(hour)"}. Python's formulaic reads the formula, so a factor is \code{C(hour)}.}
\item{All}{\code{key_added} names the result. \code{mask_var}, a logical vector or the name of such a column of
  the gene table, limits the genes.}
}
}
\section{Set-up}{
The statistics are computed by the command \command{tsbridge}, from the Python package of that name. It is looked
up in \code{getOption("tsbridge.command")}, then in the environment variable \env{TSBRIDGE_COMMAND}, then on the
\env{PATH}. Its errors and warnings are raised in R with the same words.
}
\value{
\code{x} with additions. Nothing else in it is changed.
\tabular{llll}{
 \tab SummarizedExperiment \tab ExpressionSet \tab matrix \cr
Results \tab \code{rowData} \tab \code{fData} \tab \code{$genes} \cr
Design and parameters \tab \code{metadata} \tab \code{notes} \tab \code{$metadata} \cr
Normalised values \tab \code{assays} \tab \code{assayData} \tab an element
}
A matrix comes back as a list of class \code{ts_data}, which these functions also take.

Headline columns are called \code{<method>_<column>}, or \code{<method>_<group>_<column>}. Each full table is a
nested column, so it follows when genes are subset; \code{\link{ts_results}} reads it. Normalised values are called
\code{logcounts} or \code{logvalues}. Saved with \code{saveRDS}, the object opens in Python with its results.
}
\examples{
if (nzchar(Sys.which("tsbridge"))) {
  samples <- data.frame(hour = rep(c(0, 2, 4, 8), each = 3), row.names = paste0("s", 1:12))
  values <- matrix(rnorm(600), 50, dimnames = list(paste0("g", 1:50), rownames(samples)))
  values[1, ] <- values[1, ] + samples$hour
  fit <- ts_quadratic(values, samples, time = "hour")
  ts_results(fit, number = 3)
}
}

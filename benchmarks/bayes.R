# The peer of bayes.py. Arguments: a CSV table, then one formula for each model.
# Prints the seconds that the models took, then each one's log10 Bayes factor against the grand mean.
suppressMessages(library(BayesFactor))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1], stringsAsFactors = TRUE)
set.seed(1)

log10_bf <- function(formula) {
  lmBF(as.formula(formula), table, whichRandom = "id", progress = FALSE)@bayesFactor$bf / log(10)
}

invisible(log10_bf("y ~ id"))  # The first call loads code, which is no part of the work.
seconds <- system.time(values <- sapply(arguments[-1], log10_bf))[["elapsed"]]
cat(seconds, values, "\n")

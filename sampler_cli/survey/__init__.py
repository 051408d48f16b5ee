"""What can be known of a density in one variable: bounded cells, tails and poles, integrals and quantiles."""

"""Arithmetic as one linear program, and its readers: values at points, interval bounds and derivatives."""

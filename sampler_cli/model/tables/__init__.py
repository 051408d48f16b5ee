"""Densities and functions that come as numbers.

`request` sorts out the options. A `Source` gives columns, of which `points` and `bins` make a `Curve`, unless `kinds`
finds them to be plainly something else. `grid` reads a matrix.
"""

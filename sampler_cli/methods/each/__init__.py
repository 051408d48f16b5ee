"""Draws for each row of a table of parameters.

`request` finds what the columns mean to the formulas. A `family` is a density with its parameters as further inputs,
`envelopes` bounds it over boxes of them, and `groups` finds the rows that can share a box, and draws for them. Any row
that this leaves goes to the method's own sampler, alone. `run` puts the blocks together.

Needs: what the method needs of each row.
Cost: under a microsecond a row where envelopes are shared, tens where they are not, and milliseconds for a row alone.
Fails: at the first row that the method refuses, with its line.
"""

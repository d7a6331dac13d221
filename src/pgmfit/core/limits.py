"""Every limit on input. Each is checked before the memory is taken; docs/reference.md lists them."""

MAX_NETWORK_CELLS = 2**25
"""Probabilities in all the tables of one network."""

MAX_NETWORK_FILE_BYTES = 2**28
"""Size of a network file, unpacked."""

MAX_NETWORK_GROWTH = 12
MIN_NETWORK_ALLOWANCE = 2**25
"""A packed network file may unpack to so many times its size, or to so many bytes if that is more."""

MAX_IMPLIED_CELLS = 2**23
"""Probabilities that a network file may imply, by default rows and the like, beyond one per byte."""

MAX_FILE_NODES = 100_000
"""Nodes in a network file."""

MAX_XML_ELEMENTS = 1_000_000
"""Elements in a network file that is XML."""

MAX_PARENTS = 60
"""Parents of one node, since an array has at most 64 axes."""

MAX_LOGISTIC_WORK = 2**25
"""Cells times parameters of a logistic node."""

MAX_MONOTONE_WORK = 2 * 10**10
"""Cells of a monotone table, times the square of the band of its linear systems."""

MAX_STATES = 32_000
"""States of one variable."""

MAX_INFERRED_STATES = 1_000
"""Distinct texts in a column whose states are taken from the data."""

MAX_INFERRED_INTEGERS = 100
"""Distinct whole numbers in such a column; with more it counts as continuous."""

MAX_INFERRED_FRACTIONS = 20
"""Distinct numbers in such a column when some are not whole."""

MAX_TITLE_ROWS = 200
"""Rows of a file that are searched for the header."""

MAX_ROW_BYTES = 2**22
"""Size of one row of a text file."""

MAX_COLUMNS = 100_000
"""Columns of a text file."""

MAX_TABLE_GROWTH = 100
MIN_TABLE_ALLOWANCE = 2**28
"""A table's file may unpack to so many times its size, or to so many bytes or cells if that is more."""

MAX_WHOLE_CELLS = 10_000_000
"""Cells of a sheet or ARFF file, and bytes of aligned text. These are read whole into Python objects."""

MAX_SAMPLE_CELLS = 2**32
"""Rows times variables in one sample."""

MAX_INFERENCE_CELLS = 50_000_000
"""Cells that exact inference may visit for one row, or for one marginal."""

MAX_QUERY_CELLS = 250_000_000
"""Cells of the junction tree of one query. Its interval is bound by `MAX_INFERENCE_CELLS`."""

MAX_QUERY_STATES = 100_000
"""Joint states of a query's targets."""

MAX_IDENTIFICATION_CELLS = 1_500
"""Probabilities in the tables around hidden variables, for the check that the data identify them."""

MAX_DRAWN_CELLS = 2**26
"""Draws times probabilities in one call of `draw`."""

MAX_PYAGRUM_JOINT = 2**25
"""Joint states that `distance(engine="pyagrum")` enumerates."""

MAX_CURVE_POINTS = 10_000_000
"""Sizes times repeats in one curve."""

MAX_ROWS_NEEDED = 10**9
"""The largest answer that `rows_needed` considers."""

MAX_GAUSSIAN_VARIABLES = 10_000
"""Variables of one Gaussian model."""

MAX_SATURATED_VARIABLES = 250
"""Variables of a path model, for its deviance, which needs the products of all pairs."""

MAX_GAUSSIAN_SUMMARY = 16_000
"""Variables plus edges of one connected part, for standard errors."""

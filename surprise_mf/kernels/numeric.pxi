# The numeric kernels. setup.py includes this file once per instruction set, after defining `real`.
#
# A "padded" matrix has rows of a whole number of 64-byte lines, with zeros past the last factor.
# Kernels trust their indices: callers check them when they build the arrays.

include "vectors.pxi"
include "sgd.pxi"
include "svdpp.pxi"
include "row_problem.pxi"
include "solvers.pxi"
include "half_sweep.pxi"
include "gibbs.pxi"
include "top_n.pxi"

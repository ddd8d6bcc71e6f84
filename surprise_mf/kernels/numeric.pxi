# The numeric kernels. setup.py includes this file once per instruction set, after defining `real`.
#
# A "padded" matrix has rows of a whole number of 64-byte lines, with zeros past the last factor.
# Training kernels trust their indices, which callers check as they build the arrays. Serving
# kernels check theirs, because users may assign factors of their own.

include "vectors.pxi"
include "random.pxi"
include "turns.pxi"
include "sgd.pxi"
include "svdpp.pxi"
include "scattered.pxi"
include "row_problem.pxi"
include "solvers.pxi"
include "half_sweep.pxi"
include "terms.pxi"
include "ordinal.pxi"
include "neighbours.pxi"
include "factors.pxi"
include "timed_factors.pxi"
include "links.pxi"
include "sketch.pxi"
include "shortlist.pxi"
include "panels.pxi"
include "top_n.pxi"

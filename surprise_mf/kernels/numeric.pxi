# The numeric kernels. setup.py includes this file once per instruction set, after defining `real`.
#
# A "padded" matrix has rows of a whole number of 64-byte lines, with zeros past the last factor.
# Training kernels trust their indices, which callers check as they build the arrays. Serving
# kernels check theirs, because users may assign factors of their own.

include "simd/vectors.pxi"
include "simd/random.pxi"
include "sgd/task_queue.pxi"
include "sgd/svd.pxi"
include "sgd/svdpp.pxi"
include "least_squares/scattered.pxi"
include "least_squares/row_problem.pxi"
include "least_squares/solvers.pxi"
include "least_squares/half_sweep.pxi"
include "least_squares/terms.pxi"
include "least_squares/ordinal.pxi"
include "neighbors/cooccurrence.pxi"
include "sequence/network.pxi"
include "sequence/transitions.pxi"
include "ranking/factors.pxi"
include "ranking/timed_factors.pxi"
include "neighbors/links.pxi"
include "ranking/sketch.pxi"
include "ranking/shortlist.pxi"
include "ranking/item_blocks.pxi"
include "ranking/top_n.pxi"

"""The ridge problem of one row, its solvers, and the Gibbs steps that build on them."""

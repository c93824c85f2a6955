"""Plain Python to cached machine code. The only place that knows numba's internals."""

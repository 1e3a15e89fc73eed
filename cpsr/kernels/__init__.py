"""Support for Numba kernels: how they are compiled, and the array layouts that they share."""

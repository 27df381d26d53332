"""Terrazzo's numba kernels. They work on plain arrays, and know no names or files."""

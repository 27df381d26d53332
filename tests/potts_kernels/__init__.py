"""The Potts kernels, against slow twins and exact enumeration."""

"""Pairs of cells within given distances, and the distance to the nearest of each class."""

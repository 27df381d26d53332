"""Plots of a Potts fit."""

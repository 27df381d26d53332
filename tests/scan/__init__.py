"""Tests of the scan statistic."""

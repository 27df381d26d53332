"""The scan statistic."""

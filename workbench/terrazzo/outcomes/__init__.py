"""From a table of patients and their features: pooling, group tests, Cox and curves."""

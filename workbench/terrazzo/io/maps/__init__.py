"""Districts of a map, with their counts and neighbours."""

"""What every page stands in: its layout, its record, its run and its files."""

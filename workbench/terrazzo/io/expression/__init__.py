"""Tables of genes, and their sample sheets."""

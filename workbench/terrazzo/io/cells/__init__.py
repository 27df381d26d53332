"""Tables of cells, as pathology and spatial-omics programs write them."""

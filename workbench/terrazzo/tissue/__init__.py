"""What every method on cells needs, whatever it then does with them.

cells      one image as arrays, with its repeated rows marked
fields     square fields cut from a slide
lattice    the spacing, and sites over the tissue without its holes and scraps
pieces     far-apart tissue, packed into small arrays
frame      the unit, the direction of y, and the way to the image's pixels
outlines   sites to shapes, and shapes to GeoJSON for QuPath
tiling     tissue divided among labels: shapes, borders and distances
matching   what a result says of each cell, back to its table or AnnData
"""

"""Compile the kernels by using them, so that a visitor's first run starts at once."""

import terrazzo as tz

cells, _ = tz.potts.simulate(lattice=(16, 16))
for options in {}, {"regions": 1}, {"model": "published"}, {"model": "published", "tau": 1.0}:
    tz.potts.fit(cells, iterations=100, progress=False, **options)
tz.niches.fit(tz.niches.simulate(images=2, cells=500).cells, progress=False)
tz.mixture.fit(tz.mixture.simulate(genes=30)[0], iterations=20, progress=False)
counties = tz.scan.north_carolina()
for search in "multiscale", "circular", "uls", "tree":
    tz.scan.image(tz.scan.simulate().counts, search=search, replicates=19, progress=False)
    tz.scan.regions(counties, search=search, replicates=19, progress=False)

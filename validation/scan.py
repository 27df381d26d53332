"""Print docs/validation/scan.md. `--quick` takes a few seconds, and its figures are rough.

The north-east benchmark and the CT images are not bundled; their sections need `--data`.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import cycle, islice, product
from typing import get_args

import numpy as np
import pandas as pd
from scipy import ndimage

import planting
import tables
from terrazzo import scan
from terrazzo.scan.layout import Layout, distinct_edges, grid_layout
from terrazzo.scan.likelihood import Likelihood
from terrazzo.scan.lungs import lung_mask
from terrazzo.scan.search import Searcher
from terrazzo.scan.settings import Search, Settings, Validity
from terrazzo.scan.simulation import SHAPES

GRID = grid_layout(np.ones((20, 20), bool))
PUBLISHED_MAPS = "Poisson 12", "Binomial 0.012", "Binomial 0.02", "Binomial 0.04"
SCORES = "poisson", "binomial", "bell"
MEASURES = ["recall", "precision", "bias", "f1"]
TEST = {"replicates": 99, "max_clusters": 1, "threads": 1, "progress": False}
show = partial(tables.show, level=2)


def simulated(count, stream=0, **options):
    """Maps of the four shapes in turn."""
    rng = np.random.default_rng([2023, stream])
    return [scan.simulate(shape=SHAPES[at % 4], seed=rng, **options) for at in range(count)]


def accuracy(maps, score, **options):
    """The mean recovery by each map's best zone, significant or not."""
    counts = [each.counts.ravel().astype(float) for each in maps]
    data = Likelihood(score, counts[0], maps[0].population.ravel().astype(float))
    searcher, rows = Searcher(GRID, data, Settings(**options)), []
    for each, values in zip(maps, counts, strict=True):
        zone = sum((found.members for found in searcher.zones(1, values)), np.zeros(GRID.count))
        rows.append(scan.recovery(zone.reshape(each.truth.shape), each))
    return pd.DataFrame(rows).mean()


def searches(scenarios, count):
    rows = [
        {"Search": search}
        | {
            name: accuracy(maps, name.split()[0].lower(), search=search)["f1"]
            for name, maps in scenarios.items()
        }
        for search in get_args(Search)
    ]
    text = (
        f"Mean F1 of the best zone, significant or not, over {count} maps of 20 x 20 cells: equal "
        "numbers with a disc, a ring, an L and a snake. Outside the cluster, counts are "
        "Poisson(10) or Binomial(1000, 0.01), and the score matches. `multiscale` is the default."
    )
    show("Finding the shape", text, rows)


def slashed(values):
    return " / ".join(f"{value:.2f}" for value in values)


def tree_search(scenarios):
    """Each measure, by maps, validity index and score."""
    indexes = get_args(Validity)
    ours = pd.DataFrame(
        {
            (name, index, score): accuracy(scenarios[name], score, search="tree", validity=index)
            for name, index, score in product(PUBLISHED_MAPS, indexes, SCORES)
        }
    ).T.sort_index()
    rows = [
        {"Maps": name, "Score": score}
        | {index: slashed(ours.loc[(name, index, score)][MEASURES]) for index in indexes}
        for name, score in product(PUBLISHED_MAPS, SCORES)
    ]
    text = (
        "Mean recall / precision / bias / F1 in the paper's four scenarios, on the maps of the "
        "first table. Bias is the true relative risk over the estimate, so 1 is ideal for all four."
    )
    show("The tree search, by score and validity index", text, rows)
    return ours


def published_findings(ours):
    weak, middle, strong = (ours.loc[name, "zhou"].loc[list(SCORES)] for name in PUBLISHED_MAPS[1:])
    by_index = [ours["f1"][PUBLISHED_MAPS[2], index, "binomial"] for index in get_args(Validity)]

    def lead(table, *leaders):
        return (table.loc[list(leaders)].min() - table.drop(list(leaders)).max() > 0.02).all()

    claims = {
        "At 0.012, Ir-binomial leads on recall and F1": (
            found := weak[["recall", "f1"]],
            lead(found, "binomial"),
        ),
        "At 0.012, precision is alike": (found := weak[["precision"]], np.ptp(found.values) < 0.05),
        "At 0.012, Ir-Poisson has the worst bias": (
            found := weak[["bias"]],
            lead(abs(found - 1), "poisson"),
        ),
        "At 0.02, Ir-binomial and Ir-Bell lead on F1 and precision": (
            found := middle[["f1", "precision"]],
            lead(found, "binomial", "bell"),
        ),
        "At 0.02, every bias is near 1": (middle[["bias"]], abs(middle["bias"] - 1).max() < 0.1),
        "At 0.04, all are nearly perfect": (strong[["f1", "bias"]], strong["f1"].min() > 0.95),
        "The three validity indexes do about equally well": (
            {"F1 at 0.02, Zhou / MSE-type / minimax:": by_index},
            np.ptp(by_index) < 0.05,
        ),
    }
    rows = [
        {
            "Published": claim,
            "Ours": "; ".join(f"{name} {slashed(found[name])}" for name in found).replace(
                "f1", "F1"
            ),
            "Reproduced": "yes" if holds else "**no**",
        }
        for claim, (found, holds) in claims.items()
    ]
    text = (
        "From the supplement of Abolhassani, Prates and Mahmoodi (2023), "
        "doi:10.1007/s12561-022-09353-7. The paper's own numbers, maps and algorithm were not "
        "available to us, so its findings stand here in words, and a miss may be our "
        "reconstruction's. Ours are for Ir-Poisson / Ir-binomial / Ir-Bell with the Zhou index. A "
        "lead must exceed 0.02; alike is within 0.05; near 1 is within 0.1."
    )
    show("The published findings", text, rows)


def mapped(work, *arguments):
    """Map over the cores, where there is enough to do."""
    if len(arguments[0]) < 50:
        return list(map(work, *arguments))
    with ProcessPoolExecutor() as pool:
        return list(pool.map(work, *arguments, chunksize=10))


def is_significant(edges, options, values, seed):
    call = scan.image if edges is None else partial(scan.regions, edges=edges)
    return call(values, seed=seed, **options, **TEST)["p_value"].values.min(initial=1) <= 0.05


def alarms(maps, edges=None, **options):
    found = mapped(partial(is_significant, edges, options), maps, range(len(maps)))
    return f"{np.mean(found):.1%}"


def false_alarms(count):
    noises = {
        "Poisson": {},
        "Negative binomial, variance 1.5 x mean": {"noise": "negative-binomial", "dispersion": 1.5},
        "Bell": {"noise": "bell"},
        "Negative binomial, variance 6 x mean": {"noise": "negative-binomial", "dispersion": 6},
        "Poisson, correlated over 0.5 cell": {"noise": "correlated", "blur": 0.5},
        "Poisson, correlated over 1 cell": {"noise": "correlated", "blur": 1},
        "Poisson(0.5), correlated over 1 cell": {"noise": "correlated", "outside": 0.5},
        "Poisson, correlated over 1.5 cells, 48 x 48": {
            "noise": "correlated",
            "blur": 1.5,
            "side": 48,
        },
    }
    nulls = {
        "Default": {},
        "Poisson": {"null": "poisson"},
        "Bell": {"null": "bell", "score": "bell"},
        "Permutation": {"null": "permutation"},
    }
    rows = []
    for stream, (name, noise) in enumerate(noises.items(), 1):
        maps = simulated(count, stream, inside=noise.get("outside", 10), **noise)
        rows.append({"Noise": name})
        for null, options in nulls.items():
            rows[-1][null] = alarms(
                [one.counts for one in maps[:: 10 if options else 1]], **options
            )
    for stream, blurs in enumerate([(0.3, 2), (1, 3)], len(noises) + 1):
        noise = np.random.default_rng([2023, stream]).normal(size=(count, 44, 44))
        streaks = ndimage.gaussian_filter(noise, (0, *blurs))[:, 12:-12, 12:-12]
        name = "Grey values, in streaks of {} x {} cells".format(*blurs)
        rows.append({"Noise": name, "Poisson": "", "Bell": ""})
        for null, maps in {"Default": streaks, "Permutation": streaks[::10]}.items():
            rows[-1][null] = alarms(maps, **nulls[null])
    text = (
        f"The share of maps with no cluster in which p ≤ 0.05, by null: {count} maps for the "
        "default, and a tenth of them for the others. They are 20 x 20 with mean 10 unless stated, "
        "with 99 replicates each. The default's constants were set on other draws of such noise."
    )
    show("False alarms", text, rows)


def small_images(count):
    rows = []
    for stream, (side, blur) in enumerate([(32, 2), (20, 2), (16, 2), (16, 3)], 30):
        noise = np.random.default_rng([2023, stream]).normal(size=(count, side + 24, side + 24))
        maps = ndimage.gaussian_filter(noise, (0, blur, blur))[:, 12:-12, 12:-12]
        rows.append({"Image": f"{side} x {side}, blurred over {blur} pixels"})
        rows[-1] |= {"Default": alarms(maps), "`spectrum`": alarms(maps, null="spectrum")}
    text = f"The same on {count} images of smooth grey noise. The last holds only a few hills."
    show("False alarms on small images", text, rows)


def power(count):
    rows = []
    for inside, null in product((12, 15, 20), ("auto", "poisson")):
        maps = [one.counts for one in simulated(4 * count, 20, inside=inside)]
        found = mapped(partial(is_significant, None, {"null": null}), maps, range(len(maps)))
        shapes = {shape: f"{np.mean(found[at::4]):.1%}" for at, shape in enumerate(SHAPES)}
        rows.append({"Mean inside": inside, "Null": null} | shapes)
    text = f"The share of {count} Poisson maps of each shape, 10 outside, in which p ≤ 0.05."
    show("Power", text, rows)


def fitted_power(folder, count):
    table, edges = pd.read_csv(folder / "neast.csv"), pd.read_csv(folder / "neast_edges.csv")
    drawn, rows = np.load(folder / "neast_benchmark_draws.npz"), []
    maps = [table.assign(cases=cases) for key in drawn for cases in drawn[key][:count]]
    for title, null in (("Default", "auto"), ("Poisson", "poisson")):
        found = mapped(partial(is_significant, edges, {"null": null}), maps, range(len(maps)))
        powers = np.reshape(found, (-1, count)).mean(axis=1)
        rows.append({"Null": title, "Mean": powers.mean()})
        rows[-1] |= {key: f"{value:.2f}" for key, value in zip(drawn, powers, strict=True)}
    text = (
        f"The default search on the first {count} of those maps, each against 99 replicates of its "
        "own null. With only 600 cases, a map says little of its noise, and the default is wary. "
        "Its constants were set on other maps of the benchmark."
    )
    show("The north-east, by null", text, rows)


def north_east(folder, count, null_count):
    table = pd.read_csv(folder / "neast.csv")
    edges = distinct_edges(pd.read_csv(folder / "neast_edges.csv").to_numpy())
    population, points = table["population"].to_numpy(float), table[["x", "y"]].to_numpy(float)
    data = Likelihood("poisson", table["cases"].to_numpy(float), population)
    drawn = np.load(folder / "neast_benchmark_draws.npz")
    null = np.random.default_rng(2006).multinomial(600, population / population.sum(), null_count)
    rows = []
    for name, positions, options in [
        ("Default", points, {}),
        ("Default, `max_share=0.5`", points, {"max_share": 0.5}),
        ("Default, no positions (so no circles)", None, {}),
        ("Circular", points, {"search": "circular"}),
        ("Upper level sets", points, {"search": "uls"}),
        ("Tree", points, {"search": "tree"}),
    ]:
        searcher = Searcher(Layout(len(table), edges, positions), data, Settings(**options))
        bar = np.quantile(searcher.scores(null), 0.95)
        powers = {key: np.mean(searcher.scores(drawn[key][:count]) > bar) for key in drawn}
        rows.append({"Search": name, "Mean": np.mean(list(powers.values()))})
        rows[-1] |= {key: f"{value:.2f}" for key, value in powers.items()}
    text = (
        f"Power at the 5% level on {count} published maps of each of the clusters a to k "
        f"(Duczmal, Kulldorff and Huang 2006), against {null_count:,} maps from the Poisson null. "
        "Circles go unpenalised because that did better on the first 250 maps of each cluster."
    )
    show("The north-east benchmark", text, rows)


def unequal_populations(folder, count):
    table, edges = pd.read_csv(folder / "neast.csv"), pd.read_csv(folder / "neast_edges.csv")
    points, rng = table[["x", "y"]].to_numpy(float), np.random.default_rng(7)
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    nearest = np.argsort(distances[table["population"].argmax()])[:12]
    city, people = table.index.isin(nearest), table["population"].to_numpy()
    crowded = np.where(city, 1.5 * people[~city].sum() / people[city].sum(), 1) * people
    means = 6000 * people / people.sum()

    def smooth(reach):
        kernel = np.exp(-((distances / reach / np.median(np.sort(distances)[:, 1])) ** 2) / 2)
        kernel /= np.linalg.norm(kernel, axis=1, keepdims=True)
        return lambda: np.exp(0.2 * kernel @ rng.standard_normal(means.size))

    risks = {
        "Poisson": lambda: 1,
        "Variance 3 x mean": lambda: rng.gamma(means / 2, 2) / means,
        "Independent risks, sd 22%": lambda: rng.gamma(20, 1 / 20, means.size),
        "Smooth risks, sd 20%": smooth(1),
        "The same, smooth over twice the distance": smooth(2),
        "The same, with 60% of the people in one city": smooth(2),
    }
    rows = []
    for name, risk in risks.items():
        sizes = crowded if "city" in name else people
        cases = rng.poisson([6000 * sizes / sizes.sum() * risk() for _ in range(count)])
        maps = [table.assign(cases=own, population=sizes) for own in cases]
        rows.append({"Noise": name, "Default": alarms(maps, edges)})
        rows[-1]["Poisson"] = alarms(maps[::10], edges, null="poisson")
    text = (
        f"The same on the north-east's 245 counties, with 6,000 cases: {count} maps for the "
        "default null, and a tenth of them for the Poisson. Smooth risks have a Gaussian kernel "
        "whose sd is the median distance to the nearest county. The city is the 12 counties "
        "around the largest."
    )
    show("False alarms with unequal populations", text, rows)


def candidate_rank(zone, truth):
    """The rank and Dice score of the first candidate that hits the nodule."""
    overlap = np.bincount(zone[truth], minlength=zone.max() + 1)
    dice = 2 * overlap / (np.bincount(zone.ravel()) + truth.sum())
    hits = 1 + np.flatnonzero(dice[1:] >= 0.3)
    return (hits[0], dice[hits[0]]) if hits.size else (np.inf, np.nan)


def blob_rank(image, truth):
    """The rank of the first Laplacian-of-Gaussian peak in the nodule, within our lung mask."""
    blurs = np.geomspace(1.5, 8, 8)
    response = np.array([-(blur**2) * ndimage.gaussian_laplace(image, blur) for blur in blurs])
    lungs = lung_mask(image, hounsfield=False, pixel_size=0.7)
    peaks = (response == ndimage.maximum_filter(response, (3, 5, 5))) & lungs
    inside = np.broadcast_to(truth, peaks.shape)[peaks][np.argsort(-response[peaks])]
    return 1 + inside.argmax() if inside.any() else np.inf


def nodules(folder, step):
    crops = np.load(folder / "lidc_small_nodules.npz")
    images, truths = crops["image"][::step].astype(float), crops["masks"][::step].sum(axis=1) >= 2
    held_out = np.arange(100)[::step] >= 50

    def scanned(window):
        zones = (scan.nodules(image[window], progress=False)["zone"].values for image in images)
        pairs = zip(zones, truths, strict=True)
        return np.array([candidate_rank(zone, truth[window]) for zone, truth in pairs]).T

    ranks, dice = scanned(np.s_[:, :])
    blobs = np.array([blob_rank(*pair) for pair in zip(images, truths, strict=True)])
    rows = [
        {"Detector": name, "Crops": found.size}
        | {f"In the first {top}": f"{np.mean(found <= top):.0%}" for top in (1, 3, 10)}
        for name, found in [
            ("Scan", ranks),
            ("Scan, crops that set the method", ranks[~held_out]),
            ("Scan, held-out crops", ranks[held_out]),
            ("Scan, recut with the nodule off centre", scanned(np.s_[40:, :88])[0]),
            ("Laplacian of Gaussian", blobs),
            ("Laplacian of Gaussian, held-out crops", blobs[held_out]),
        ]
    ]
    text = (
        "Crops of 128 x 128 from LIDC-IDRI (Armato et al. 2011, CC BY 3.0), each with a nodule "
        "that two or more of its four radiologists outlined. A candidate hits with Dice ≥ 0.3, and "
        "a Laplacian peak by lying inside. The size caps were chosen on the first 50 crops. The "
        "penalty and the weight of roundness come from a prototype that saw some of the rest. The "
        f"median Dice of the hits is {np.nanmedian(dice):.2f}. Crops are easier than whole scans."
    )
    show("Nodules in CT crops", text, rows)

    rows = []
    for path in sorted(folder.glob("lidc_*_slab.npz"))[::step]:
        slab = np.load(path)
        truth, size = slab["votes"] >= 2, float(slab["pixel_mm"])
        plane = truth.sum(axis=(1, 2)).argmax()
        rows.append({"Scan": path.stem.split("_")[1]})
        for name, part in {"slice": plane, "slab": np.s_[:]}.items():
            sizes = {"pixel_size": size, "slice_spacing": np.diff(slab["z_mm"])[0]}
            zone = scan.nodules(slab["hu"][part], progress=False, **sizes)["zone"].values
            rank, dice = candidate_rank(zone, truth[part])
            rows[-1] |= {f"Rank in the {name}": f"{rank:g}", f"Dice in the {name}": f"{dice:.2f}"}
        rows[-1]["Volume over the radiologists'"] = f"{np.sum(zone == rank) / truth.sum():.2f}"
    text = (
        "At 512 x 512: the slice where the nodule is largest, and the eight of its slab, searched "
        "in three dimensions. No constant of the ranking was fitted to these nodules, but they are "
        "no blind test: the lung mask was mended on these slabs, and the ranks were seen twice "
        "before the method was final."
    )
    show("Nodules in whole slices", text, rows)


def planted_in(path, count):
    """Plant one nodule at a time, and rank it among all but the real one."""
    slab, rows = np.load(path), []
    hu, size, real = slab["hu"], float(slab["pixel_mm"]), slab["votes"] >= 1
    voxel = np.array([np.diff(slab["z_mm"])[0], size, size])
    search = partial(scan.nodules, pixel_size=size, slice_spacing=voxel[0], progress=False)
    places = planting.sites(hu, search(hu)["scanned"].values, real, voxel)
    rng = np.random.default_rng([2023, int(path.stem.split("_")[1])])
    for kind, place in islice(cycle(product(planting.KINDS, planting.PLACES)), count):
        planted, truth, diameter = planting.plant(hu, rng.choice(places[place]), voxel, rng, kind)
        zone = search(planted, max_clusters=15)["zone"].values
        rank = candidate_rank(zone, truth)[0]
        volume = np.sum(zone == rank) / truth.sum() if np.isfinite(rank) else np.nan
        rank -= np.sum(np.unique(zone[real & (zone > 0)]) < rank)
        rows.append((kind, place, "under 10 mm" if diameter < 10 else "larger", rank, volume))
    return rows


def planted_nodules(folder, count):
    paths = sorted(folder.glob("lidc_*_slab.npz"))
    with ProcessPoolExecutor() as pool:
        found = [row for rows in pool.map(planted_in, paths, [count] * len(paths)) for row in rows]
    table = pd.DataFrame(found, columns=["kind", "place", "size", "rank", "volume"])
    parts = [("all", table), *(one for by in table.columns[:3] for one in table.groupby(by))]
    rows = [
        {"Nodules": name.capitalize(), "Planted": len(own)}
        | {f"In the first {top}": f"{np.mean(own['rank'] <= top):.0%}" for top in (1, 3, 10)}
        | {"Volume over the true": slashed(own["volume"].quantile([0.25, 0.5, 0.75]))}
        for name, own in parts
    ]
    text = (
        "Lumpy ellipsoids of 5 to 25 mm, planted one at a time in the three slabs, whose ends or "
        "chest wall may cut them off. The ranking's constants were set on other such draws. "
        "Volumes are quartiles, of those found. A whole series has many more vessels than a slab."
    )
    show("Planted nodules", text, rows)


def main():
    options = tables.options(__doc__)
    quick = options.quick
    print("# The scan: validation\n\nThis page is the output of `python validation/scan.py`.")
    count = 8 if quick else 800
    scenarios = {
        f"{noise.title()} {mean / scale:g}": simulated(count, inside=mean, noise=noise)
        for (noise, scale), mean in product((("poisson", 1), ("binomial", 1000)), (12, 20, 40))
    }
    searches(scenarios, count)
    power(1 if quick else 100)
    false_alarms(5 if quick else 1000)
    small_images(1 if quick else 1000)
    if options.data.is_dir():
        unequal_populations(options.data / "maps", 1 if quick else 1000)
        north_east(options.data / "maps", *((20, 200) if quick else (500, 50_000)))
        fitted_power(options.data / "maps", 1 if quick else 100)
        nodules(options.data / "ct", 50 if quick else 1)
        if not quick:
            planted_nodules(options.data / "ct", 63)
    published_findings(tree_search(scenarios))


if __name__ == "__main__":
    main()

"""The spanning-tree search: cut the tree where a validity index is least, then scan the parts."""

from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Doubles, Mask
from terrazzo_kernels.compiler import kernel, routine
from terrazzo_kernels.scan.scores import Rule, llr, total_of
from terrazzo_kernels.scan.sets import COUNT, SIZE, Indices, find, sort_by, zero

ZHOU, MSE, MINIMAX = range(3)
_SITES, _RATES, _SQUARES = 2, 3, 4  # further columns of a table of parts
_TIE = 1e-9  # indexes this close are equal, and the fewer parts win


class Tree(NamedTuple):
    edges: Indices  # (edge, end)
    sizes: Doubles
    validity: int
    max_parts: int
    connected: bool  # keep only the best connected piece of the zone


class Work(NamedTuple):
    keys: Doubles
    order: Indices
    spare: Indices
    parent: Indices
    sums: Doubles
    rates: Doubles  # of the parts, rising
    chosen: Mask


def new_work(sites: int, edges: int) -> Work:
    longest = max(sites, edges)
    order, spare, parent = np.zeros((3, longest), np.int32)
    sums, chosen = np.zeros((sites, 5)), np.zeros(sites, np.bool_)
    return Work(np.zeros(longest), order, spare, parent, sums, np.zeros(sites), chosen)


@routine
def _separate(values: Doubles, sizes: Doubles, work: Work) -> None:
    for site in range(values.size):
        rate, part = values[site] / sizes[site], work.sums[site]
        work.parent[site] = site
        part[COUNT], part[SIZE] = values[site], sizes[site]
        part[_SITES], part[_RATES], part[_SQUARES] = 1.0, rate, rate * rate


@routine
def _rate(work: Work, root: int) -> float:
    return float(work.sums[root, COUNT] / work.sums[root, SIZE])


@routine
def _scatter(work: Work, root: int) -> float:
    """The sum of squares of a part's sites' rates about its pooled rate."""
    rate, part = _rate(work, root), work.sums[root]
    squares = part[_SQUARES] - 2 * rate * part[_RATES] + part[_SITES] * rate * rate
    return float(squares) if squares > 1e-12 * part[_SQUARES] else 0.0


@routine
def _ends(tree: Tree, work: Work, edge: int) -> tuple[int, int]:
    first, second = find(work.parent, tree.edges[edge, 0]), find(work.parent, tree.edges[edge, 1])
    return np.int64(min(first, second)), np.int64(max(first, second))  # type: ignore[return-value]


@routine
def _merge(work: Work, root: int, other: int) -> None:
    if root != other:
        work.parent[other] = root
        for column in range(5):
            work.sums[root, column] += work.sums[other, column]


@routine
def _insert(rates: Doubles, length: int, rate: float) -> None:
    while length and rates[length - 1] > rate:
        rates[length] = rates[length - 1]
        length -= 1
    rates[length] = rate


@routine
def _remove(rates: Doubles, length: int, rate: float) -> None:
    for place in range(length - 1):
        rates[place] = rates[place + (rates[place] >= rate)]


@routine
def _separation(validity: int, rates: Doubles, parts: int) -> float:
    """Summarise the squared differences between all pairs of sorted rates."""
    if validity == ZHOU:
        return float((rates[parts - 1] - rates[0]) ** 2)
    if validity == MINIMAX:
        gap = np.inf
        for part in range(1, parts):
            gap = min(gap, rates[part] - rates[part - 1])
        return gap * gap
    centre, second, fourth = total_of(rates[:parts]) / parts, 0.0, 0.0
    for part in range(parts):
        square = (rates[part] - centre) ** 2
        second += square
        fourth += square * square
    pairs = parts * (parts - 1) / 2
    mean = parts * second / pairs
    variance = (parts * fourth + 3 * second * second) / pairs - mean * mean
    return float(mean + (np.sqrt(variance) if variance > 1e-12 * mean * mean else 0.0))


@routine
def _choose_cut(tree: Tree, values: Doubles, allowed: Mask, work: Work, edges: int) -> int:
    """Run Kruskal's algorithm, and return how many sorted edges give the least index."""
    _separate(values, tree.sizes, work)
    parts, scatter, listed, least, cut = 0, 0.0, False, np.inf, edges
    for site in range(values.size):
        parts += allowed[site]
    for taken in range(edges + 1):
        if taken:
            root, other = _ends(tree, work, work.order[taken - 1])
            if root == other:
                continue
            if listed:
                _remove(work.rates, parts, _rate(work, root))
                _remove(work.rates, parts - 1, _rate(work, other))
            scatter -= _scatter(work, root) + _scatter(work, other)
            _merge(work, root, other)
            scatter += _scatter(work, root)
            parts -= 1
            if listed:
                _insert(work.rates, parts - 1, _rate(work, root))
        if not 2 <= parts <= tree.max_parts:
            continue
        if not listed:
            listed, length = True, zero()
            for site in range(values.size):
                if allowed[site] and work.parent[site] == site:
                    _insert(work.rates, length, _rate(work, site))
                    length += 1
        separation = _separation(tree.validity, work.rates, parts)
        index = scatter / parts / separation if separation > 0 else np.inf
        if index <= least * (1 + _TIE):
            least, cut = index, taken
    return cut


@routine
def _scan_parts(rule: Rule, total: float, allowed: Mask, work: Work) -> float:
    """Score the unions of the most extreme parts, and mark the best in `work.chosen`."""
    parts = taken = zero()
    for site in range(allowed.size):
        work.chosen[site] = False
        if allowed[site] and work.parent[site] == site:
            work.order[parts], work.keys[site] = site, -rule.sign * _rate(work, site)
            parts += 1
    sort_by(work.keys, work.order, parts, work.spare)
    best = count = size = 0.0
    for part in range(parts):
        count += work.sums[work.order[part], COUNT]
        size += work.sums[work.order[part], SIZE]
        if size > rule.cap:
            break
        score = llr(rule, total, count, size)
        if score > best:
            best, taken = score, part + 1
    for part in range(taken):
        work.chosen[work.order[part]] = True
    for site in range(allowed.size):
        work.chosen[site] = work.chosen[find(work.parent, site)]
    return best


@routine
def _keep_best_piece(rule: Rule, tree: Tree, values: Doubles, total: float, work: Work) -> float:
    _separate(values, tree.sizes, work)
    for edge in range(len(tree.edges)):
        if work.chosen[tree.edges[edge, 0]] and work.chosen[tree.edges[edge, 1]]:
            root, other = _ends(tree, work, edge)
            _merge(work, root, other)
    best, best_root = 0.0, -1
    for site in range(values.size):
        if work.chosen[site] and work.parent[site] == site:
            score = llr(rule, total, work.sums[site, COUNT], work.sums[site, SIZE])
            if score > best:
                best, best_root = score, site
    for site in range(values.size):
        work.chosen[site] = find(work.parent, site) == best_root
    return best


@kernel
def search_tree(
    rule: Rule, tree: Tree, maps: Doubles, allowed: Mask, work: Work, scores: Doubles
) -> int:
    """Write each map's best score. Return the last map's count of parts; its zone is `chosen`."""
    parts = 0
    for index in range(len(maps)):
        values, edges = maps[index], zero()
        for edge in range(len(tree.edges)):
            first, second = tree.edges[edge, 0], tree.edges[edge, 1]
            # One division, so that equal differences between whole counts tie exactly.
            gap = values[first] * tree.sizes[second] - values[second] * tree.sizes[first]
            work.keys[edge] = abs(gap) / (tree.sizes[first] * tree.sizes[second])
            work.order[edges] = edge
            edges += allowed[first] & allowed[second]
        sort_by(work.keys, work.order, edges, work.spare)
        cut = _choose_cut(tree, values, allowed, work, edges)
        _separate(values, tree.sizes, work)
        for taken in range(cut):
            root, other = _ends(tree, work, work.order[taken])
            _merge(work, root, other)
        parts, total = 0, total_of(values)
        for site in range(values.size):
            parts += allowed[site] & (work.parent[site] == site)
        scores[index] = _scan_parts(rule, total, allowed, work)
        if tree.connected:
            scores[index] = _keep_best_piece(rule, tree, values, total, work)
    return parts

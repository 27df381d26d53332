"""Hand each measure of a study to the tests of `terrazzo.outcomes`. See docs/outcomes.md."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.cohort import parts, summaries
from terrazzo.cohort.feature_tables import (
    BESIDE_SHARES,
    MIN_CELLS,
    OF_PAIRS,
    PARTS,
    Features,
    class_shares,
    is_pair,
    is_too_wide,
    measured,
    measures_of,
    named_pair,
)
from terrazzo.cohort.outcomes import require_outcome
from terrazzo.cohort.units import Units, design_of, units_of
from terrazzo.errors import InputError, Option, counted, listing, require_choice
from terrazzo.io.results import settings_of
from terrazzo.niches.wording import tested_niches
from terrazzo.outcomes import groups
from terrazzo.outcomes import hazards as cox
from terrazzo.outcomes.features import ALPHA, holm, in_both, q_values, with_remark
from terrazzo.outcomes.ranks import ranks_of
from terrazzo_kernels.arrays import Doubles, Mask

Pair = Sequence[str] | int | None
_Chosen = Callable[[Units], Features]  # the features to test, pooled into any rows
_Test = Callable[[str, _Chosen], pd.DataFrame]
_Scale = Callable[[Doubles], Doubles]

# A feature may follow its classes' shares along a curve, of which a straight line leaves enough to
# make a finding. So it must hold against the shares, and against their ranks.
_SCALES: tuple[_Scale, _Scale] = np.asarray, ranks_of
_NOT_BY_AREA = "It does not hold against the tissue's area: the cells' crowding may explain it."
_NOT_BEYOND = "It does not hold once the classes' shares are allowed for."
_NOT_BACKED = "The groups differ in a class's share, which moves θ, and enrichment does not agree."
NOT_STABLE = "This niche does not hold across starts, so do not rest a claim on it."
_MODEL_COLUMNS = ["coef", "se", "hazard_ratio", "low", "high", "p", "proportional_p"]


def compare(study: xr.Dataset, pair: Pair = None) -> pd.DataFrame:
    """Compare every feature of every measure between the groups that `add_outcomes` gave.

    Args:
        study: A result with outcomes.
        pair: Two classes named beforehand. Only their rows are returned, each tested alone.

    Returns:
        A row a feature: measure, feature, region, class_a, class_b, each group's `patients[g]` and
        `median[g]`, direction (such as "DII − CLR"), effect, low, high, auc, p, q, p_adjusted
        (Holm's), test and note. Both corrections are within a measure. docs/outcomes.md has the
        rest.
    """
    require_outcome(study, "group")
    units = units_of(study, "group")
    design, shares = design_of(study, units), class_shares(study, units)

    def test(measure: str, chosen: _Chosen) -> pd.DataFrame:
        found = chosen(units)
        table = groups.compare(found.values, design)
        table = table.assign(p_alone=table["p"], p_beyond_shares=np.nan, auc_of_share=np.nan)
        if measure == "niche":
            table["auc_of_share"] = groups.compare(shares[found.classes[:, 0]], design)["auc"]
        if found.by_area is not None:
            table = groups.held_in_both(table, groups.compare(found.by_area, design))
        if found.classes.size:
            both = table
            for scale in _SCALES:
                adjusted = groups.compare(found.values, design, _terms(found, scale(shares)))
                both = groups.held_in_both(both, adjusted)
            table = table if measure in BESIDE_SHARES else both
            table["p_beyond_shares"] = both["p"]
        if measure == "theta" and parts.has(study, "neighbours"):
            table = _backed(table, found, measured(study, "enrichment", units, ()), shares, design)
        if measure == "hot_spots":
            rare = (found.values > 0).sum(axis=1) < groups.MIN_GROUP
            table.loc[rare, ["effect", "low", "high", "p", "p_alone", "p_beyond_shares"]] = np.nan
            table.loc[rare, "note"] = f"Fewer than {groups.MIN_GROUP} patients have a hot spot."
        at_limit = table["p"] <= table["p_least"] * (1 + 1e-9)
        remark = "So few patients can give no smaller p."
        table["note"] = with_remark(table["note"], at_limit & (table["p"] > 0.001), remark)
        return _remarked(study, table, measure, found)

    return _tabulate(study, pair, test)


def _backed(
    table: pd.DataFrame, theta: Features, near: Features, shares: Doubles, design: groups.Design
) -> pd.DataFrame:
    """Where the groups differ in the share of one of its classes, enrichment must back a θ.

    Losing cells moves θ, and need not move it the way that θ follows shares among patients, so a
    regression on shares cannot take that away. It leaves a class's enrichment as it was.
    """
    differ = (groups.compare(shares, design)["p"].to_numpy() < ALPHA)[theta.classes].any(axis=1)
    places = pd.Index(near.names["feature"]).get_indexer(pd.Index(theta.names["feature"]))
    plain = groups.compare(near.values[places], design)
    opposed = (plain["direction"] == table["direction"]) & (plain["effect"] * table["effect"] < 0)
    backing = plain["p"].mask(opposed, 1.0)
    p = table["p"].mask(differ & (backing > table["p"]), backing)
    notes = with_remark(table["note"], (table["p"] < ALPHA) & (p >= ALPHA), _NOT_BACKED)
    return table.assign(p=p, note=notes)


def hazards(study: xr.Dataset, pair: Pair = None) -> pd.DataFrame:
    """Regress survival on every feature of every measure in turn, adjusted for the covariates.

    Args:
        study: A result with outcomes.
        pair: Two classes named beforehand. Only their rows are returned, each tested alone.

    Returns:
        A row a feature: measure, feature, region, class_a, class_b; coef (also as effect), se,
        hazard_ratio, low and high, all for one `sd` between patients; p, q, p_adjusted (Holm's),
        proportional_p, patients, events, test and note. Both corrections are within a measure.
        events_read counts the whole cohort's events, and event_value says what meant one.
    """
    require_outcome(study, "time")
    followed, rows = _followed(study), _Rows(study)

    def test(measure: str, chosen: _Chosen) -> pd.DataFrame:
        found = [chosen(units) for units in rows.units]
        table = cox.hazards(followed, *rows.of(found, _own_scale(measure)))
        table = table.assign(p_alone=table["p"], p_beyond_shares=np.nan)
        if measure == "enrichment":
            table = in_both(table, cox.hazards(followed, *rows.of(found, by_area=True)), "coef")
        elif measure == "theta":
            table = table.assign(p_alone=np.nan, p_beyond_shares=table["p"])
        elif measure != "share":
            both = table
            for scale in _SCALES:
                both = in_both(both, cox.hazards(followed, *rows.of(found, scale)), "coef")
            table = table if measure in BESIDE_SHARES else both
            table["p_beyond_shares"] = both["p"]
        table.insert(0, "effect", table["coef"])
        table.insert(0, "direction", "one sd higher")
        return _remarked(study, table, measure, found[0])

    events, meaning = summaries.events_read(study)
    return _tabulate(study, pair, test).assign(events_read=events, event_value=meaning)


def hazard_model(
    study: xr.Dataset,
    *,
    pair: Pair = None,
    region: str = "whole",
    measure: str | None = None,
    feature: str | None = None,
) -> pd.DataFrame:
    """The whole regression behind one row of `hazards`, for one unit of each term.

    Args:
        study: A result with survival, from `add_outcomes`.
        pair: Two classes, for a measure of pairs. By default, those that most images have a θ for.
        region: Which θ: "whole", "aoi" or "background".
        measure: The row's. By default "theta", or "enrichment" if the study has neighbours and no
            θ.
        feature: The row's, such as a class or a niche.

    Returns:
        A row a term, as from `survival`.
    """
    require_outcome(study, "time")
    measure, chosen = _one(study, measure, feature, pair, region)
    followed, rows = _followed(study), _Rows(study)
    found = [chosen(units) for units in rows.units]
    name = f"{region if measure == 'theta' else measure}[{found[0].names['feature'][0]}]"
    classes = study["cell_class"].values[found[0].classes[0]] if measure == "theta" else []
    names = [name, *(f"share[{one}]" for one in classes), *map(str, study["covariate"].values)]
    pooled, images = rows.of(found, _own_scale(measure))
    table = cox.whole_model(followed, pooled, images, names)
    own = table.iloc[0]
    if np.isnan(own["coef"]):
        raise InputError(f"{name} has no regression. {own['note']}")
    model = table.loc[table["sd"].notna(), _MODEL_COLUMNS]
    counted = images if images is not None and own["test"] == cox.CLUSTERED else None
    model.attrs = {
        "patients": int(own["patients"]),
        "events": int(own["events"]),
        "rows": int(own["patients"] if counted is None else np.isfinite(counted.values).sum()),
        "event_value": summaries.events_read(study)[1],
        "notes": [own["note"]] * bool(own["note"]),
    }
    return model


def halves(
    study: xr.Dataset,
    *,
    pair: Pair = None,
    region: str = "whole",
    measure: str | None = None,
    feature: str | None = None,
) -> pd.DataFrame:
    """Group the patients at a feature's median, as a table for `kaplan_meier` and `log_rank`.

    Args:
        study: A result with survival, from `add_outcomes`.
        pair, region, measure, feature: Which feature, as for `hazard_model`.

    Returns:
        The columns patient, time, event and group, and the values in one named for their measure.
    """
    require_outcome(study, "time")
    measure, chosen = _one(study, measure, feature, pair, region)
    table = summaries.outcome_table(study)[["patient", "time", "event"]]
    table = table.assign(**{measure: chosen(units_of(study, "patient")).values[0]}).dropna()
    upper = (table[measure] > table[measure].median()).to_numpy(int)
    nouns = {"theta": "θ", "niche": "share", "nearest": "distance", "hot_spots": str(feature)}
    noun = nouns.get(measure, measure)
    names = pd.Index([f"lower {noun}", f"higher {noun}"])
    return table.assign(group=pd.Categorical.from_codes(upper, names))


def _followed(study: xr.Dataset) -> cox.Followed:
    return cox.Followed(study["time"].values, study["event"].values, study["covariates"].values.T)


class _Rows:
    """The rows of a study's Cox regressions: its patients, and perhaps its images too."""

    def __init__(self, study: xr.Dataset) -> None:
        levels = dict.fromkeys(["patient", settings_of(study)["level"]])
        self.units = [units_of(study, level) for level in levels]
        self._shares = [class_shares(study, units) for units in self.units]
        if len(self.units) > 1:  # images then weigh alike, as in `survival`
            own = class_shares(study, self.units[1]).T[self.units[1].rows]
            self._shares[0] = self.units[0].mean(own)

    def of(
        self, found: list[Features], scale: _Scale | None = None, *, by_area: bool = False
    ) -> tuple[cox.Rows, cox.Rows | None]:
        """With a `scale`, each feature is adjusted for its classes' shares on that scale."""
        rows = [
            cox.Rows(
                one.by_area if by_area and one.by_area is not None else one.values,
                _terms(one, scale(shares)) if scale else _terms(one, shares)[:, :0],
                units.patients,
            )
            for one, shares, units in zip(found, self._shares, self.units, strict=True)
        ]
        return rows[0], rows[1] if len(rows) > 1 else None


def _own_scale(measure: str) -> _Scale | None:
    """The ratio that is reported is adjusted for shares only if it is θ's."""
    return np.asarray if measure == "theta" else None


def _terms(found: Features, shares: Doubles) -> Doubles:
    """The shares of each feature's classes, as (feature, term, row)."""
    return np.asarray(np.vstack([shares, np.zeros(shares.shape[1])])[found.classes])


def _choosing(
    study: xr.Dataset, measure: str, regions: Sequence[str], keep: Callable[[pd.DataFrame], Mask]
) -> _Chosen:
    def chosen(units: Units) -> Features:
        found = measured(study, measure, units, regions)
        return found.of(keep(found.names))

    return chosen


def _one(
    study: xr.Dataset, measure: str | None, feature: str | None, pair: Pair, region: str
) -> tuple[str, _Chosen]:
    if measure is None:
        unfitted = not parts.has(study, "theta") and parts.has(study, "neighbours")
        measure = "enrichment" if unfitted else "theta"
    require_choice("measure", measure, PARTS)
    if measure != "theta":  # which is always there, if blank
        parts.require(study, PARTS[measure])
    if measure in OF_PAIRS:
        given = pair if feature is None else feature
        names = named_pair(study, summaries.find_pair(study, None) if given is None else given)

    def keep(table: pd.DataFrame) -> Mask:
        own = is_pair(table, measure, names) if measure in OF_PAIRS else table["feature"] == feature
        if not own.any():
            raise InputError(
                f"Name one of the measure's features with {Option('feature')}: "
                f"{listing(table['feature'], 32)}."
            )
        return np.asarray(own)

    return measure, _choosing(study, measure, [region], keep)


def _remarked(
    study: xr.Dataset, table: pd.DataFrame, measure: str, found: Features
) -> pd.DataFrame:
    """Name the rows, and say why one is blank, failed its second test, or is of a loose niche."""
    notes, names = table["note"], study["cell_class"].values
    if measure in OF_PAIRS:
        lacking = table["p"].isna() & np.isnan(found.values).any(axis=1)
        need = f"A patient needs {MIN_CELLS} cells of each class"
        need += ", and a fitted θ." if measure == "theta" else "."
        if measure == "enrichment" and (wide := _too_wide(study)):
            need += f" The radius takes in the whole of {wide}, so choose a smaller one."
        notes = with_remark(notes, lacking, need)
        failed = (table["p_alone"] < ALPHA) & (table["p_beyond_shares"].fillna(table["p"]) >= ALPHA)
        notes = with_remark(notes, failed, _NOT_BY_AREA if measure == "enrichment" else _NOT_BEYOND)
    own = [", ".join(dict.fromkeys(names[row[row >= 0]])) for row in found.classes]
    table = table.assign(shares_of=own)
    if measure in BESIDE_SHARES:
        more = np.where(table["p_beyond_shares"] < ALPHA, "It says more", "It may say no more")
        remark = more + (" than the shares of " + table["shares_of"] + ".").astype(object)
        notes = with_remark(notes, table["p"] < ALPHA, remark)
    if measure == "niche":
        holds = tested_niches(parts.result_of(study, "niches"))
        notes = with_remark(notes, found.names["feature"].isin(holds.index[~holds]), NOT_STABLE)
    table = table.drop(columns="note").assign(note=notes)
    return pd.concat([found.names, table], axis=1)


def _too_wide(study: xr.Dataset) -> str:
    near = parts.result_of(study, "neighbours")
    count = int(is_too_wide(near).sel(radius=near.attrs["radius"], method="nearest").sum())
    return counted(count, "image") if count else ""


def _tabulate(study: xr.Dataset, pair: Pair, test: _Test) -> pd.DataFrame:
    settings, measures = settings_of(study), measures_of(study)
    given = settings.get("pair") or None if pair is None else pair
    names = None if given is None else named_pair(study, given)
    if pair is not None and names is not None:
        measures = [one for one in measures if one in OF_PAIRS]
        measures = [one for one in measures if one != "theta" or names[0] != names[1]]
        if not measures:
            parts.require(study, "neighbours")
    tables = []
    # Before anything is measured, θ's blank rows still give the table its columns.
    for measure in measures or ["theta"]:

        def is_named(table: pd.DataFrame, measure: str = measure) -> Mask:
            return np.zeros(len(table), bool) if names is None else is_pair(table, measure, names)

        keep = is_named if pair is not None else lambda table: np.ones(len(table), bool)
        table = test(measure, _choosing(study, measure, settings["tested"], keep))
        table.insert(0, "measure", measure)
        named, after = is_named(table), list(table.columns).index("p") + 1
        # A pair that was named beforehand is a family of its own.
        table.insert(after, "p_adjusted", table["p"].groupby(named).transform(holm))
        table.insert(after, "q", table["p"].groupby(named).transform(q_values))
        table.insert(len(table.columns) - 1, "named", named)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)

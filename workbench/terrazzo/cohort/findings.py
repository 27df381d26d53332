"""Say what the tables of `compare` and `hazards` found, and what they did not."""

from collections.abc import Sequence

import pandas as pd

from terrazzo.cohort.comparisons import NOT_STABLE
from terrazzo.cohort.feature_tables import BESIDE_SHARES
from terrazzo.cohort.text_tables import MEASURE_NAMES, Row, effect_text, hot_spot_unit, ranked
from terrazzo.digits import signed
from terrazzo.errors import counted
from terrazzo.outcomes.features import ALPHA
from terrazzo.outcomes.groups import MIN_GROUP, Design
from terrazzo.outcomes.hazards import FIRTH
from terrazzo.outcomes.wording import p_phrase, p_text
from terrazzo.potts.wording import REGION_NAMES

_PLURALS = {
    "share": "class shares",
    "enrichment": "enrichment",
    "nearest": "nearest distances",
    "niche": "niche shares",
    "hot_spots": "hot spots",
    "theta": "θ",
}
_LISTED = 2  # findings of a measure, after its clearest


def in_words(names: Sequence[str], link: str = "and") -> str:
    return f" {link} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def group_findings(table: pd.DataFrame, name: str, design: Design) -> list[str]:
    """Sentences on a table of `compare`, whose groups are those of the column `name`."""
    counts = {level: (design.groups == at).sum() for at, level in enumerate(design.levels)}
    sizes = [
        f"{count:,} in {level}" + ", too few to test" * bool(count < MIN_GROUP)
        for level, count in counts.items()
    ]
    who = f"patients: {', '.join(sizes)}" + "; compared within patients" * design.repeated
    if table["p"].isna().all():
        return [f"Nothing could be compared by {name} ({who}). {table['note'].iloc[0]}"]
    found, null = _verdicts(table)
    if found:
        lead = f"By {name} ({who}), there are clear differences in {in_words(found)}"
        lead += f", but not in {in_words(null, 'or')}." if null else "."
    else:
        lead = f"By {name} ({who}), nothing clearly differs in {in_words(null, 'or')}."
    return _findings(table, " ".join([lead] * bool(found or null) + _reach(table)), f"by {name}")


def survival_findings(table: pd.DataFrame) -> list[str]:
    """Sentences on a table of `hazards`."""
    if table["p"].isna().all():
        last, *others = [MEASURE_NAMES[measure] for measure in table["measure"].unique()[::-1]]
        nor = f", nor any {in_words(others, 'or')}" * bool(others)
        return [f"No {last} could be tested against survival{nor}. {table['note'].iloc[0]}"]
    found, null = _verdicts(table)
    if found:
        lead = f"Survival is clearly linked with {in_words(found)}"
        lead += f", but not with {in_words(null, 'or')}." if null else "."
    else:
        lead = f"Survival is not clearly linked with {in_words(null, 'or')}."
    if (table["test"][table["p"].notna()] == FIRTH).all():
        lead += (
            " The events are few, so the estimates are penalised, and only a large effect shows."
        )
    return _findings(table, lead * bool(found or null), "against survival")


def _searched(table: pd.DataFrame) -> pd.DataFrame:
    return ranked(table[~table["named"] & table["p"].notna()])


def _verdicts(table: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The measures with a finding, and those without."""
    found, null = [], []
    for measure, rows in table[~table["named"] & table["p"].notna()].groupby("measure", sort=False):
        if passed := int((rows["q"] < ALPHA).sum()):
            found.append(f"{_PLURALS[str(measure)]} ({passed:,} of {len(rows):,})")
        else:
            null.append(f"{_PLURALS[str(measure)]} ({counted(len(rows), 'test')})")
    return found, null


def _reach(table: pd.DataFrame) -> list[str]:
    """Say if the design leaves a lone difference no way to pass."""
    tests = _searched(table).groupby("measure", sort=False)["p_least"].agg(["min", "size"])
    least, short = table["p_least"].min(), tests[tests["min"] * tests["size"] >= ALPHA]
    floor = f"With so few patients, the smallest possible p is {least:.2g}"
    if least >= ALPHA:
        return [f"{floor}: this design cannot reach significance, whatever the cells show."]
    if short.empty:
        return []
    measures = in_words([_PLURALS[str(measure)] for measure in short.index], "or")
    return [
        f"{floor}, so a lone difference in {measures} cannot reach significance after correction, "
        "and finding none says little. A pair named beforehand needs no correction."
    ]


def _findings(table: pd.DataFrame, lead: str, against: str) -> list[str]:
    sentences, searched = [*_named(table, against), *filter(None, [lead])], _searched(table)
    passed = searched[searched["q"] < ALPHA]
    for measure in table["measure"].unique():
        if rows := passed[passed["measure"] == measure].to_dict("records"):
            sentences.append(_measure(rows))
    if passed.empty and len(searched):
        best = searched.head(1).to_dict("records")[0]
        sentences.append(f"The closest to a finding is {_subject(best)} ({_figures(best)}).")
    for measure, rows in table.groupby("measure", sort=False):
        if rows["p"].isna().all():
            why = rows["note"].mode().iloc[0]
            sentences.append(f"No {MEASURE_NAMES[str(measure)]} could be tested {against}. {why}")
    return sentences


def _named(table: pd.DataFrame, against: str) -> list[str]:
    if not (rows := table[table["named"]].to_dict("records")):
        return []
    pair = next((row for row in rows if row["measure"] == "nearest"), rows[0])
    said = [
        f"The pair {pair['class_a']} and {pair['class_b']} was named beforehand, and tested "
        f"alone {against}."
    ]
    for row in rows:
        if pd.isna(row["p"]):
            said.append(f"There is no test of {_subject(row)}. {row['note']}")
        elif row["q"] < ALPHA:
            said.append(f"{_claim(row)} ({_figures(row)}).")
        else:
            link = "link with" if "hazard_ratio" in row else "difference in"
            said.append(f"There is no clear {link} {_subject(row)} ({_figures(row)}).")
        if row["measure"] == "enrichment" and pd.notna(row["p"]):
            said.append(_standing(row))
    return [" ".join(said)]


def _standing(row: Row) -> str:
    """How many patients a row rests on, and where each group lies against chance."""
    if "hazard_ratio" in row:
        return f"That rests on the {row['patients']:,} patients who have enough of both classes."
    groups = [
        f"{signed(row[f'median[{name}]'])} in {name} ({counted(count, 'patient')})"
        for name in _groups(row)
        if (count := row[f"patients[{name}]"])
    ]
    return (
        f"Among those with enough of both classes, its median is {in_words(groups)}; below 0, "
        "they are neighbours less often than by chance."
    )


def _groups(row: Row) -> list[str]:
    return [str(name)[7:-1] for name in row if str(name).startswith("median[")]


def _compared(row: Row) -> tuple[str, str]:
    """The group whose value the effect is of, and the group that it is measured from."""
    groups = _groups(row)
    return next((a, b) for a in groups for b in groups if row["direction"] == f"{a} − {b}")


def auc_meaning(row: Row) -> str:
    upper, lower = _compared(row)
    return f"the chance that a value in {upper} is above one in {lower}"


def _measure(rows: Sequence[Row]) -> str:
    """A measure's findings, from the clearest."""
    best, *rest = rows
    text = f"{_claim(best)} ({_figures(best)}).{_doubts(best)}"
    text += "".join(f" {_claim(row)}.{_doubts(row)}" for row in rest[:_LISTED])
    if len(rest) > _LISTED:
        text += f" The table has {len(rest) - _LISTED:,} more."
    return text


def _doubts(row: Row) -> str:
    return _beyond_shares(row) + f" {NOT_STABLE}" * (NOT_STABLE in row["note"])


def _beyond_shares(row: Row) -> str:
    """Whether a niche, or hot spots, say more than the shares of their classes do."""
    if row["measure"] not in BESIDE_SHARES:
        return ""
    beyond, plain = row["p_beyond_shares"], row.get("auc_of_share")
    figures: list[str] = (
        [] if pd.isna(beyond) else [f"{p_phrase(beyond)} once they are allowed for"]
    )
    if pd.notna(plain):
        figures.append(
            f"its AUC, {auc_meaning(row)}, is {row['auc']:.2f}, and its main class's {plain:.2f}"
        )
    says = "says more" if beyond < ALPHA else "may say no more"
    text = f" It {says} than the plain shares of {row['shares_of']}"
    return f"{text} ({'; '.join(figures)})." if figures else f"{text}."


def _classes(row: Row) -> str:
    where = f" in the {REGION_NAMES[row['region']]}" * (row["region"] != "whole")
    if row["class_a"] == row["class_b"]:
        return f"{row['class_a']} with itself"
    return f"{row['class_a']} and {row['class_b']}{where}"


def _subject(row: Row) -> str:
    if row["measure"] == "nearest":
        return f"the distance from {row['class_a']} to the nearest {row['class_b']}"
    if row["measure"] == "hot_spots":
        name, _, what = row["feature"].rpartition(" ")
        return f"the {what} of {name} hot spots"
    if row["class_a"]:
        return f"the {MEASURE_NAMES[row['measure']]} of {_classes(row)}"
    return f"the share of {'the niche ' * (row['measure'] == 'niche')}{row['feature']}"


def _claim(row: Row) -> str:
    """What a row says, with its direction."""
    measure, rises = row["measure"], row["effect"] > 0
    more, less = ("longer", "shorter") if measure == "nearest" else ("higher", "lower")
    if "hazard_ratio" in row:
        cause = f"A {more} {_subject(row).removeprefix('the ')}"
        cause = f"More mixing of {_classes(row)}" if measure == "theta" else cause
        return f"{cause} goes with {'shorter' if rises else 'longer'} survival"
    subject, way = "T" + _subject(row)[1:], row["direction"]
    if way.startswith("per step of "):
        return f"{subject} {'rises' if rises else 'falls'} along {way.removeprefix('per step of ')}"
    (upper, lower), gloss = _compared(row), ""
    if measure in ("enrichment", "theta"):
        gloss = f": they are neighbours {'more' if rises else 'less'} often"
    return f"{subject} is {more if rises else less} in {upper} than in {lower}{gloss}"


def _figures(row: Row) -> str:
    effect, interval = effect_text(row)
    if "hazard_ratio" in row:
        unit = "θ" if row["measure"] == "theta" else "it"
        size = f"hazard ratio {effect} for one sd of {unit}"
    elif row["direction"].startswith("per step of "):
        size = f"{effect} a step"
    else:
        size = f"{row['direction']} = {effect}"
    if row["measure"] == "hot_spots" and "hazard_ratio" not in row:
        size += f" {hot_spot_unit(row['feature'])}"
    sure = (
        p_phrase(row["p"]) if row["named"] else f"q {'= ' * (row['q'] >= 0.001)}{p_text(row['q'])}"
    )
    return f"{size}; 95% interval {interval}; {sure}"

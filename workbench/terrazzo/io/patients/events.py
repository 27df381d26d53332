"""Who had the event, from a column of numbers, words or cBioPortal's `1:DECEASED`."""

import re
from typing import NamedTuple

import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.patients.columns import level_key
from terrazzo.io.patients.missing import is_unknown, looks_like_code
from terrazzo.io.tables.columns import name_key
from terrazzo.io.tables.values import NO, YES, numbers, texts

# For each endpoint, the words for its event and for none. A column that mixes two is in doubt.
_ENDPOINTS = (
    (r"dead|died|death|deceased", r"alive|living"),
    (
        r"recurred(progressed)?|recurrence|relapsed?|progressed|progression",
        r"(disease|recurrence|relapse|progression)free"
        r"|no(recurrence|relapse|progression)|not(recurred|relapsed|progressed)",
    ),
)
_LABELLED = re.compile(r"(\d) ?[:=] ?(.+)")
_UNEVENTFUL = re.compile(r"alive|living|censor|free|\bnot?\b")
# `progression free survival status` names an endpoint, and says no more than `status` does.
_ENDPOINT_NAME = re.compile(r"(free ?)?surv(ival)? ?(status|event|indicator)|free ?event")
_DOUBTFUL_NAME = re.compile(
    r"cens|cnsr|alive|living|surv|vital|free|remission|cured|ongoing|\b(live|ned|lost|ltfu)\b"
    r"|zensi|lebt|leben|vivant|survie|\bviv[oa]s?\b|sobreviv|sopravviv|levend|frei\b|libre"
    r"|(\b(no|non|not|never|without|absence of) ?|\bun)"
    r"(event|evidence|relaps|recur|progress|dea[dt]|died|deceas|disease|metast|fail)"
)


class Events(NamedTuple):
    flags: pd.Series  # 1 for an event, 0 for a censored time, NaN if unknown
    meaning: str  # such as "status = Dead"
    notes: list[str]


def read_events(column: pd.Series, event_value: object = None, earlier: object = None) -> Events:
    """Read 0/1, TRUE/FALSE, yes/no, dead/alive and the like, where the direction is plain.

    For any other coding, `event_value` is the value, or the list of values, that means the event.
    `earlier` is the table's `attrs["event"]`, if a reader has already made 1 the event.
    """
    name, written = str(column.name), texts(column)
    keys = written.map({text: level_key(text) for text in written.unique()})
    given = event_keys(event_value)
    codes = [value for value in numbers(keys).unique() if value == 9 or looks_like_code(value)]
    unknown = (is_unknown(keys) | numbers(keys).isin(codes)) & ~(keys.isin(given) & (keys != ""))
    spelled = written[~unknown].groupby(keys).first().to_dict()
    present = set(map(str, spelled))
    if (
        isinstance(earlier, dict)
        and earlier.get("column") == name
        and present <= {"0", "1"}
        and given in ([], earlier.get("given"))  # to apply 0 twice would reverse the column
    ):
        return Events(numbers(keys).mask(unknown), earlier["meaning"], [])

    found = f"The event column {name!r} holds {listing(spelled.values()) or 'nothing'}"
    advice = f"Give the value that means the event with {Option('event_value')}."
    notes = []
    if given:
        if absent := set(given).difference(*map(_aliases, present)):
            raise InputError(f"{found}, but not {listing(sorted(absent))}. {advice}")
        events = {key for key in present if _aliases(key) & set(given)}
        if others := [text for key, text in spelled.items() if key not in events]:
            notes.append(f"These values of {name!r} count as censored: {listing(others, 20)}.")
    else:
        plain = _plain_events(present)
        if plain is None:
            raise InputError(f"{found}, which does not say who had the event. {advice}")
        events = plain
        if any(map(_leans_on_name, present)) and _is_doubtful(name):
            raise InputError(f"{found}, and by its name a 1 or a yes may mean no event. {advice}")
    if events == present and (blank := written == "").any():
        # Such a column is ticked only for events. With its blanks left out, nobody is censored.
        if not given:
            raise InputError(
                f"{found}, and is blank in {blank.sum():,} rows. If a blank means no event, give "
                f"{Option('event_value', next(iter(spelled.values())))}. If not, remove those rows."
            )
        unknown &= ~blank
        notes.append(f"Blanks in {name!r} count as censored.")
    if len(lost := written[unknown & (written != "")].unique()):
        notes.append(f"In {name!r}, these count as missing: {listing(lost)}.")
    values = [text for key, text in spelled.items() if key in events]
    meaning = f"{name} = {' or '.join(values)}" if values else f"{name} = 1, yes or dead"
    return Events(keys.isin(events).astype(float).mask(unknown), meaning, notes)


def event_keys(event_value: object) -> list[str]:
    values = event_value if isinstance(event_value, list | tuple | set) else [event_value]
    return sorted({level_key(value) for value in values if value is not None})


def _aliases(key: str) -> set[str]:
    """`1:deceased` answers to `1` and to `deceased`, and TRUE to 1."""
    if labelled := _LABELLED.fullmatch(key):
        return {key, *labelled.groups()}
    return {key, *{"true": "1", "false": "0"}.get(key, "")}


def _plain_events(present: set[str]) -> set[str] | None:
    """Return the values that mean the event, if one endpoint explains them all."""
    for endpoint in _ENDPOINTS:
        states = {key: _state(key, *endpoint) for key in present}
        if states and None not in states.values():
            return {key for key, state in states.items() if state}
    return None


def _state(key: str, event: str, no_event: str) -> bool | None:
    if labelled := _LABELLED.fullmatch(key):
        digit, label = labelled.groups()
        if digit == "1":
            return None if _UNEVENTFUL.search(label) else True
        fatal = any(re.fullmatch(words, name_key(label)) for words, _ in _ENDPOINTS)
        return None if fatal or digit != "0" else False
    if key in YES or re.fullmatch(f"{event}|event", name_key(key)):
        return True
    if key in NO or re.fullmatch(f"{no_event}|censored|noevent", name_key(key)):
        return False
    return None


def _leans_on_name(key: str) -> bool:
    labelled = _LABELLED.fullmatch(key)
    return (labelled[2] if labelled else key) in YES | NO


def _is_doubtful(name: str) -> bool:
    return bool(_DOUBTFUL_NAME.search(_ENDPOINT_NAME.sub("", name_words(name))))


def name_words(name: str) -> str:
    """Write `noRelapse` and `NO_RELAPSE` as `no relapse`."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()

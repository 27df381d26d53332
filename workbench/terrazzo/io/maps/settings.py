"""The options of reading a map. Users know its districts as regions."""

from dataclasses import dataclass
from functools import partial

from terrazzo.io.cells.settings import TableSettings, reading_setting
from terrazzo.settings import Declared, setting

map_setting = partial(setting, section="Regions")


@dataclass(frozen=True)
class MapSettings(TableSettings):
    """A column that is not named is guessed from its usual names."""

    cases: str | None = map_setting(None, "The column of counts.")
    population: str | None = map_setting(
        None, 'The column of populations or expected counts; "" for none.'
    )
    region: str | None = map_setting(
        None, 'The column of ids; "" if the neighbours go by the order of the rows.', label="Ids"
    )
    x: str | None = reading_setting(None, 'The column of x or of longitude; "" for none.')
    y: str | None = reading_setting(None, "The column of y or of latitude.")
    degrees: bool | None = map_setting(
        None,
        "Whether positions are longitude and latitude, with great-circle distances. By default "
        "they are, if they were found under those names or in GeoJSON.",
    )
    allow_unmatched: bool = reading_setting(False, "Go on although many ids find no match.")


@dataclass(frozen=True)
class SatScanSettings(Declared):
    degrees: bool | None = map_setting(
        None,
        "True if the coordinates are latitude and longitude, in that order; False for x and y. "
        "It is needed only where they could be either.",
    )
    study_period: tuple[str, str] | None = map_setting(
        None,
        "Of SaTScan files: the first and last year, month or day, such as 2018 and 2020/6/30. "
        "Cases are summed, and populations averaged, over it. By default it is that of the cases.",
    )
    allow_unmatched: bool = map_setting(False, "Leave out the locations that have no coordinates.")

"""The options of `read_image`."""

from dataclasses import dataclass
from functools import partial

from terrazzo.settings import Declared, setting

image_setting = partial(setting, section="Images")


@dataclass(frozen=True)
class ImageSettings(Declared):
    channel: str | int | None = image_setting(
        None, "Which of several channels or colours: its name, or its number from 0."
    )
    series: int | str | None = image_setting(
        None, "Which of several series, acquisitions, echoes or volumes, from 0."
    )

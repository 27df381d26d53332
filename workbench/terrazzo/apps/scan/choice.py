"""The Hot spots page's record of its input, and the edits of it. Each ends with what to draw."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
import xarray as xr

from terrazzo import examples, scan
from terrazzo.apps.frame.keep import call
from terrazzo.apps.scan.districts import read_map, with_map_columns
from terrazzo.apps.widgets import columns
from terrazzo.apps.widgets.files import Files, WithFiles, by_name
from terrazzo.apps.widgets.merges import Change, Merges, changed_merges, recoded, surviving
from terrazzo.errors import InputError
from terrazzo.examples.counties import CREDIT
from terrazzo.io.images.read import ImageSource, as_image
from terrazzo.scan.grids import image_frame, tissue_scene
from terrazzo.scan.settings import Settings

BIOPSY, COUNTIES, RING = "Cervix biopsy", "North Carolina", "Simulated ring"
IMAGE, REGIONS, CELLS = "Your image", "Your regions", "Your cells"  # also the names of the slots
SAVED = "Saved result"
WANTED = {IMAGE: "an image", REGIONS: "a table", CELLS: "cells"}
_MOST_TRIED = 20  # images, in looking for one that can be scanned


@dataclass(frozen=True, eq=False)
class Choice(WithFiles):
    source: str
    note: str = ""
    kind: str = "none"  # "image", "regions" or "cells", once there is something to scan
    content: Any = None
    code: str = ""  # the Python that makes the content
    frame: xr.Dataset | None = None  # to draw before a run
    # Of cells.
    images: tuple[str, ...] = ()  # empty unless there are several
    image: str | None = None
    counts: dict[str, int] = field(default_factory=dict)  # of the file's own classes
    merges: Merges = field(default_factory=dict)
    classes: tuple[str, ...] = ()  # of that image, once merged
    cell_class: str | None = None
    spacing: float | None = None
    # Of an image.
    slices: int = 1
    plane: int = 0
    down: tuple[int, int] = (0, 1)
    across: tuple[int, int] = (0, 1)
    nodules: bool = False
    stack: bool = False

    @property
    def invitation(self) -> str:
        """What the visitor should do while there is nothing to scan."""
        if self.source in WANTED:
            return f"Upload {WANTED[self.source]} to scan, and then press Run."
        return "Choose the data to scan, and then press Run."

    @property
    def window(self) -> tuple[int, int, int, int] | None:
        """The chosen part of an image, as top, bottom, left and right. None for the whole."""
        if self.kind != "image":
            return None
        rows, across = self.content.shape[-2:]
        window = *self.down, *self.across
        return None if window == (0, rows, 0, across) else window

    @property
    def cells(self) -> tuple[pd.DataFrame, str]:
        """Those to scan, and the Python that makes them."""
        cells, code = self.content, self.code
        if self.image is not None:
            cells = cells[cells["image"] == self.image]
            code += f'\ncells = cells[cells["image"] == {self.image!r}]'
        return recoded(cells, code, self.merges)

    @property
    def slice(self) -> xr.DataArray:
        whole: xr.DataArray = self.content
        return whole.isel(slice=self.plane, missing_dims="ignore")

    def has_data_of(self, other: "Choice") -> bool:
        """Whether a scan would get the same numbers, as after merging two other classes."""
        if self.source != other.source or self.frame is None or other.frame is None:
            return self.source == other.source and self.frame is other.frame
        if self.kind == "image":
            return self.content is other.content or bool(self.content.identical(other.content))
        unread = {"input_columns": "", "notes": ""}
        return self.frame.assign_attrs(unread).identical(other.frame.assign_attrs(unread))


def with_source(source: str) -> Choice:
    """Start afresh, from an example or from nothing."""
    if source == BIOPSY:
        code = "cells = tz.examples.cervix_biopsy()"
        empty = Choice(source, examples.CERVIX_CREDIT)
        return _at_first_image(_of_cells(empty, examples.cervix_biopsy(), code))
    if source == COUNTIES:
        files = Files((scan.north_carolina(),), CREDIT, "tz.scan.north_carolina()")
        return with_map(Choice(source), with_map_columns(files))
    if source == RING:
        counts = scan.simulate(shape="ring", inside=18, side=40).counts
        code = 'image = tz.scan.simulate(shape="ring", inside=18, side=40).counts'
        note = "Poisson counts: 18 on a ring, and 10 elsewhere."
        return of_image(Choice(source, note), counts, code)
    return Choice(source)


def _require_source(old: Choice, *sources: str) -> None:
    if old.source not in sources:
        raise InputError(f"The file was not read, since “Data” is now {old.source}.")


def with_map(old: Choice, files: Files) -> Choice:
    _require_source(old, REGIONS, COUNTIES)
    files, frame = read_map(files)
    new = replace(old, note=files.name, kind="regions", content=files, frame=frame)
    return replace(new, code=f"table = {files.code}").using(REGIONS, files)


def of_image(old: Choice, source: ImageSource, code: str) -> Choice:
    image = as_image(source, "image")
    slices, (rows, across) = int(image.sizes.get("slice", 1)), image.shape[-2:]
    new = replace(old, kind="image", content=image, code=code, slices=slices, plane=slices // 2)
    new = replace(new, down=(0, rows), across=(0, across))
    is_ct = image.attrs.get("unit") == "HU"
    return framed(new, nodules=is_ct, stack=is_ct and slices > 1)


def with_image_file(old: Choice, files: Files) -> Choice:
    _require_source(old, IMAGE)
    image = scan.read_image(files.source, **files.options)
    code = f"image = {call('tz.scan.read_image', files.code, **by_name(files.options))}"
    new = of_image(replace(old, note=files.name), image, code).using(IMAGE, files)
    if files.is_from(old.files.get(IMAGE)) and new.content.shape == old.content.shape:
        kept = "plane", "down", "across", "nodules", "stack"
        return framed(new, **{name: getattr(old, name) for name in kept})
    remark = "The region was chosen on another image, so all of this one is scanned."
    return new.remarking(*[remark] * (old.window is not None))


def with_part(old: Choice, **changes: Any) -> Choice:
    """Change the slice, the window, or how an image is scanned."""
    if old.kind == "image":
        return framed(old, **changes)
    return replace(old, **changes) if changes.get("plane", old.slices) < old.slices else old


def framed(old: Choice, **changes: Any) -> Choice:
    new = replace(old, **changes)
    for (low, high), side in zip((new.down, new.across), new.content.shape[-2:], strict=True):
        if not 0 <= low < high <= side:
            raise InputError("The region must hold some of the image.")
    if new.plane >= new.slices:  # another image came meanwhile
        return old
    kind = "nodules" if new.nodules else "image"
    return replace(new, frame=image_frame(new.slice, None).assign_attrs(kind=kind))


def with_cell_file(old: Choice, files: Files) -> Choice:
    _require_source(old, CELLS)
    files, cells, code = columns.read_files(files)
    before = old.files.get(CELLS)
    new = _of_cells(replace(old, note=files.name), cells, code).using(CELLS, files)
    again = before is not None and files.is_from(before)
    stretch = columns.stretch_between(old.content, cells) if again else None
    spacing, remarks = columns.carried_length(old.spacing, stretch, "Spacing")
    same_classes = before is not None and columns.same_role("cell_class", before, files)
    merges, undone = surviving(old.merges, new.counts if same_classes else ())
    new = replace(new, spacing=spacing, merges=merges).remarking(*remarks, *undone)
    same_images = before is not None and columns.same_role("image", before, files)
    if same_images and old.image in (new.images or [None]):
        return with_cells(new)
    moved = f"The images are now others, so {old.image} is no longer chosen."
    return _at_first_image(new.remarking(*[moved] * (again and old.image is not None)))


def _of_cells(old: Choice, cells: pd.DataFrame, code: str) -> Choice:
    images = tuple(columns.image_names(cells))
    new = replace(old, kind="cells", content=cells, code=code, images=images * (len(images) > 1))
    return replace(new, counts=columns.class_counts(cells))


def with_change(old: Choice, change: Change | None) -> Choice:
    """Merge or drop classes. The scanned class goes along into a merge, and out of it again."""
    merges = changed_merges(old.merges, old.counts, change)
    if merges == old.merges:
        return old
    sources = [name for name in old.counts if old.merges.get(name, name) == old.cell_class]
    followed = merges.get(sources[0], sources[0]) if sources else None
    return with_cells(old, merges=merges, cell_class=followed or old.cell_class)


def _at_first_image(new: Choice) -> Choice:
    first = next(iter(new.images), None)
    try:
        return with_cells(new, image=first)
    except InputError as error:
        for image in new.images[1:_MOST_TRIED]:
            with suppress(InputError):
                remark = f"{image} is shown, since {first} cannot be scanned. {error.template}"
                return with_cells(new, image=image).remarking(InputError(remark))
        raise


def with_cells(old: Choice, **changes: Any) -> Choice:
    """Change the image, the class or the spacing."""
    new = replace(old, **changes)
    if new.kind != "cells" or new.image not in (new.images or [None]):  # other data came meanwhile
        return old
    cells, _ = new.cells
    classes = tuple(sorted(columns.class_counts(cells)))
    if not classes:
        raise InputError("No cell has a class: every one is blank or marked as unclassified.")
    if (wanted := new.cell_class) not in classes:
        wanted = "inflammatory" if "inflammatory" in classes else classes[0]
        remark = f"No cell here is of the class {new.cell_class!r}, so {wanted!r} is chosen."
        new = new.remarking(*[remark] * (new.cell_class is not None))
    frame = tissue_scene(cells, str(wanted), new.spacing, Settings()).frame
    return replace(new, classes=classes, cell_class=wanted, frame=frame)

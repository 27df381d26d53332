"""The frame of every method's page: controls at the left, the run bar, views in tabs, and Keep.

The shell shows `terrazzo.apps.METHOD.MethodPage`, such as `terrazzo.apps.scan.ScanPage`, which it
calls with no arguments when a visitor first opens the page. A whole page:

    class ScanPage(MethodPage):
        method = "scan"

        def __init__(self):
            super().__init__()
            self.record = self.hold(example())  # see `terrazzo.apps.frame.record`
            self.settings = SettingsForm(Settings, ["search", "null"], ["replicates", "seed"])
            self.forms = [self.settings]  # and any `Slot`
            self._map, self._findings = plot(draw(self.record.value.pixels)), Text()
            chooser = FileChooser(self.tasks, "Upload an image", self._choose)
            self.record.follow(lambda old, new: self.clear())
            self.arrange(
                [column(heading("Data"), chooser), self.settings.layout],
                {"Map": column(self._map, self._findings)},
            )

        def _choose(self, source):  # if `read` raises, the record and the result stay
            self.record.edit(lambda old: Picture(source, read(source)))

        def plan(self):
            now = self.record.value
            start = partial(scan.start, now.pixels, **self.settings.read().changed())
            return Plan(start, inputs=f"image = read({now.source.name!r})")

        def set_aside(self, result):
            self.record.put(Picture(None, None))
            self.settings.fill(settings_of(result))

        def show(self, result, digest):
            self._findings.say(*describe(result))

        def view(self, result):
            return {"cut": self._cut.value}

        def code(self, result, inputs):
            options = Settings.among(settings_of(result)).changed()
            run = call("tz.scan.image", "image", **options)
            return f"{inputs}\\nresult = {run}" if inputs else f"result = {self.loading}"

**Settings.** A `SettingsForm` has the labels, help, defaults and choices of the declaration.

**Files.** The Keep tab offers the method's `outputs`, for the page's `view`. It adds the view's
`placing`, which it asks for beside a GeoJSON. Figures for download are those of `report`.

**Errors.** Raise an InputError or pass it on whole, never as `str(error)`: to `complain`, `remark`
or `Input.remarking`, or as `UnfinishedError(error.template, kept)`. The page names each of its
options by the label that it has in `forms`, or else in words. `self.worded(error)` gives that text
for a view. A control that is in no form gets its label from `option_labels`.

Build from `controls` (layouts, ENTRY, Number), `text` (the only safe way to show users' words),
`uploads`, `slot` (a file with its form) and `keep.call`. Keep all state on the page,
never in a module: visitors share the process. In tests,
`page.run()` and `page.wait()` drive a page without a browser, `page.error` is its
complaint, and `page.remarks` say what else an edit did.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Protocol

import panel as pn
import param
import xarray as xr

from terrazzo.apps.frame.keep import Keep
from terrazzo.apps.frame.notebook import load_material
from terrazzo.apps.frame.record import Held, Record
from terrazzo.apps.frame.runner import Runner, Watcher
from terrazzo.apps.frame.tasks import Message, Tasks
from terrazzo.apps.widgets.controls import button, column, row, themed
from terrazzo.apps.widgets.scripts import WHILE_CONNECTED
from terrazzo.apps.widgets.tabs import Tabs
from terrazzo.apps.widgets.text import Text, heading
from terrazzo.apps.widgets.uploads import OPEN_RESULT, FileChooser, Source, on_disk
from terrazzo.errors import InputError, Option
from terrazzo.io.content import file_names
from terrazzo.io.results import load, require_method
from terrazzo.outputs import View
from terrazzo.plots.page import Page
from terrazzo.plots.reports import report_page
from terrazzo.plots.style import RULE
from terrazzo.run import Run

SAVED = "A saved result is shown. Its settings are in its report, on the Keep tab."
_SIDE_WIDTH = 280
# The controls scroll by themselves, so that Run and the maps stay in sight.
_SIDE_STYLES = {
    "align-self": "stretch",
    "border-right": f"1px solid {RULE}",
    "max-height": "calc(100vh - 52px)",
    "overflow": "hidden auto",
    "padding-right": "6px",
}
# In a notebook's cell there is no room for them at the side, so they go above, in columns.
_NARROW = "@container page (max-width: 1000px)"
_STACKED = f"{_NARROW} {{ :host {{ display: block !important }} }}"
_BAND = f"""{_NARROW} {{
  :host {{ display: grid !important; grid-template-columns: repeat(auto-fill, minmax(250px, 1fr));
    width: 100% !important; max-width: none !important; max-height: 440px !important;
    margin: 0 0 8px !important; padding: 0 0 8px !important;
    border: 0 !important; border-bottom: 1px solid {RULE} !important }}
}}"""


class Form(Protocol):
    """A `SettingsForm` or a `Slot`."""

    @property
    def labels(self) -> Mapping[str, str]:
        """Of its controls, by option."""


@dataclass(frozen=True)
class Plan:
    """A run that is about to start."""

    start: Callable[[], Run]  # called on another thread, so it must not read widgets
    inputs: str  # the Python that makes its data


class MethodPage(pn.viewable.Viewer):
    """A page that works served and in a notebook cell. `result` is the Dataset that it shows."""

    result = param.Parameter(doc="The newest snapshot or result, or None.")

    method: ClassVar[str]
    invitation: ClassVar[str] = "Press Run to fit the data that is shown."
    live: ClassVar[bool] = True  # False to draw only as a run ends, or at `runner.refresh`
    forms: Sequence[Form] = ()  # errors name an option by its label in the first that has it
    option_labels: ClassVar[Mapping[str, str]] = {}  # of controls that are in no form

    def __init__(self) -> None:
        super().__init__()
        self.error = ""
        self._inputs: str | None = None
        self.opened: str | None = None  # the name of the file that a saved result came from
        self._error = Text(look="error")
        # Over the end of the tab bar, so that nothing moves when it comes and goes.
        corner = {
            "position": "absolute",
            "right": "0",
            "top": "6px",
            "z-index": "1",
            **WHILE_CONNECTED,
        }
        self._busy = Text(look="hint", styles=corner, sizing_mode=None)
        self.remarks: list[str] = []
        self._remarks = Text(look="doubt")
        dismiss = button("Dismiss", self._dismiss, variant="text", width=80, align="center")
        self._notice = row(column(self._error, self._remarks), dismiss, visible=False)
        self.tasks = Tasks(on_error=self.complain, on_busy=self._busy.say, after=self.push)
        self.keep = Keep(self.tasks)
        self.runner = Runner(
            self.tasks, on_run=self.run, digest=self.digest, on_end=self.offer_files, live=self.live
        )
        self.runner.rest(None, self.invitation)
        self._layout = row(stylesheets=[_STACKED])
        # Unlike a column, this does not ask a notebook for the width of its parts side by side.
        room = {"container": "page / inline-size"}
        self._root = themed(pn.FlexBox(self._layout, sizing_mode="stretch_width", styles=room))
        if pn.state.curdoc is not None and pn.state.curdoc.session_context is not None:
            pn.state.on_session_destroyed(lambda _: self.close())

    # What a page provides.

    def plan(self) -> Plan:
        """Read the controls. An InputError, here or in the run, shows on the page."""
        raise NotImplementedError

    def accept(self, result: xr.Dataset) -> xr.Dataset:
        """Return a result from elsewhere as this page shows it, or refuse it."""
        require_method(result, self.method)
        return result

    def digest(self, result: xr.Dataset) -> Any:
        """Work out anything slow that `show` needs. This is on another thread: touch no widget."""

    def digest_saved(self, result: xr.Dataset) -> Any:
        """Do the same for a result from elsewhere, to which the controls do not apply."""
        return self.digest(result)

    def set_aside(self, result: xr.Dataset) -> None:
        """A result from elsewhere is about to show: leave no control that misdescribes it."""
        raise NotImplementedError

    def show(self, result: xr.Dataset, digest: Any) -> None:
        """Draw a result: a live one (status "running"), a final one or a reopened one.

        This is called several times a second, so change Bokeh sources and build no figure.
        """
        raise NotImplementedError

    def view(self, result: xr.Dataset) -> View:
        """Read the controls that the method's `outputs` follow. See `report` for when."""
        return {}

    def report(self, result: xr.Dataset) -> Callable[[], Page]:
        """Read the view's controls, for a function that makes the report on another thread.

        Call `offer_files` when one of them changes.
        """
        return partial(report_page, result)

    def code(self, result: xr.Dataset, inputs: str | None) -> str:
        """The Python, after the import, that repeats a run. `inputs` is None if it was reopened."""
        raise NotImplementedError

    # What a page calls.

    def hold(self, first: Held) -> Record[Held]:
        """Make the page's record of its input. `terrazzo.apps.frame.record` says how to use it."""
        return Record(self.tasks, first, self.remark)

    def arrange(
        self, controls: Sequence[Any], views: Mapping[str, Any], *, earlier: Sequence[Any] = ()
    ) -> None:
        """Lay the page out, once. `self.tabs` then holds the views, and Keep after them.

        Each of the `controls` is a group, which stays together where the page is narrow.
        """
        self.tabs = Tabs({**views, "Keep": self.keep})
        self.reopener = FileChooser(self.tasks, OPEN_RESULT, self.reopen, suffixes=(".nc",))
        side = pn.Column(
            *controls,
            column(heading("Earlier work"), *earlier, self.reopener, self.tasks.beacon),
            width=_SIDE_WIDTH,
            margin=(0, 8, 0, 0),
            styles=_SIDE_STYLES,
            stylesheets=[_BAND],
        )
        main = column(self.runner, self._notice, column(self._busy, self.tabs))
        self._layout.objects = [side, main]

    def clear(self) -> None:
        """End any run and forget the result, as when the data have changed."""
        self.result = None
        self.runner.rest(None, self.invitation)
        self.keep.hide()

    def settle_on(
        self,
        result: xr.Dataset,
        digest: Any,
        inputs: str | None = None,
        stopped: Watcher | None = None,
    ) -> None:
        """End any run, and show a result that is there. With its `stopped` run, Continue works."""
        self.runner.rest(result, stopped=stopped)
        self._frame(inputs, result, digest)
        self.offer_files()

    def offer_files(self) -> None:
        """Fill the Keep tab. Call this after replacing `result`."""
        if self.result is not None:
            code = f"import terrazzo as tz\n\n{self.code(self.result, self._inputs)}"
            self.keep.show(self.result, self.view(self.result), self.report(self.result), code)

    @property
    def loading(self) -> str:
        """The Python for a result that was made elsewhere."""
        return "result" if self.opened is None else f"tz.load({self.opened!r})"

    def complain(self, message: Message = "") -> None:
        """Show an error until the next action, or with no message take it away."""
        self.error = self.worded(message)
        self._error.say(self.error)
        self._notice.visible = bool(self.error or self.remarks)

    def remark(self, *remarks: Message) -> None:
        """Say what an edit did besides what was asked, until the next edit."""
        self.remarks = list(dict.fromkeys(map(self.worded, remarks)))
        self._remarks.say(*self.remarks)
        self._notice.visible = bool(self.error or self.remarks)

    def worded(self, message: Message) -> str:
        """A message as the page shows it, with an error's options named by their controls."""
        return message.worded(self._spelt) if isinstance(message, InputError) else message

    def push(self) -> None:
        """Send changed Bokeh sources to a notebook. Runs and tasks do this themselves."""
        pn.io.push_notebook(self._root)

    # What a notebook or a test calls.

    def run(self) -> None:
        """Press Run. Data that are still being read or drawn are waited for."""
        self.complain()
        self.tasks.when_idle(self._start)

    def wait(self) -> xr.Dataset | None:
        """Block until the page's run and other work have ended, and return its result."""
        try:
            self.tasks.wait()
        except KeyboardInterrupt:
            self.runner.stop()
            self.tasks.wait()
        return self.result  # type: ignore[no-any-return]

    def open(self, result: xr.Dataset) -> None:
        """Show a result that was made elsewhere."""
        result = self.accept(result)
        self._adopt(None, (result, self.digest_saved(result)))
        self.push()

    def reopen(self, source: Source) -> None:
        """Show a result file."""

        def read() -> tuple[xr.Dataset, Any]:
            with on_disk(source) as path:
                result = self.accept(load(path))
            return result, self.digest_saved(result)

        self.tasks.submit("Opening the result", read, partial(self._adopt, file_names(source)[0]))

    def close(self) -> None:
        """End the page's run and its other work. Closing a served tab does this."""
        self.runner.close()
        self.tasks.close()

    def _spelt(self, option: Option) -> str:
        labels = [*(form.labels for form in self.forms), self.option_labels, self.keep.scale.labels]
        label = next((each[option.name] for each in labels if option.name in each), None)
        if label is None:
            return option.in_words()
        if option.value is None or option.value is True:
            return f"“{label}”"
        if option.value is False:
            return f"“{label}” off"
        return f"“{label}” set to {'none' if option.value == '' else repr(option.value)}"

    def _dismiss(self) -> None:
        self.remark()
        self.complain()

    def _start(self) -> None:
        if not self.error:
            plan = self.plan()
            self.runner.start(plan.start, partial(self._frame, plan.inputs))

    def _adopt(self, file: str | None, frame: tuple[xr.Dataset, Any]) -> None:
        self.opened = file
        self.set_aside(frame[0])
        self.settle_on(*frame)

    def _frame(self, inputs: str | None, result: xr.Dataset, digest: Any) -> None:
        self.result, self._inputs = result, inputs
        if result.attrs["status"] == "running":
            self.keep.hide()
        self.show(result, digest)

    def __panel__(self) -> pn.Column:
        return self._root

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        load_material()
        return self._root._repr_mimebundle_(include, exclude)

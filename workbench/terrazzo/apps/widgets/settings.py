"""The controls of a method's options, made from their declaration."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

import panel_material_ui as mui

from terrazzo.apps.widgets.controls import Fold, Number, checkbox, column, select, text_entry
from terrazzo.apps.widgets.text import hint
from terrazzo.settings import Declared, Setting

Settings = TypeVar("Settings", bound=Declared)


class SettingsForm(Generic[Settings]):
    """A control for each of some settings, with its label, help, default and choices.

    Lay out `layout`. `controls` and `labels` are by option.

    Args:
        declaration: A method's `Settings`.
        shown: The options that are always in sight.
        folded: Those that are in a fold, which has the title `fold`.
        choices: By option, the values of a list by their titles, where the declaration has no
            choices or they are not plain words.
    """

    def __init__(
        self,
        declaration: type[Settings],
        shown: Sequence[str] = (),
        folded: Sequence[str] = (),
        *,
        fold: str = "Advanced",
        choices: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        self._declaration, self._declared = declaration, declaration.declared()
        self.controls = {
            name: _control(self._declared[name], (choices or {}).get(name))
            for name in (*shown, *folded)
        }
        self.labels = {name: self._declared[name].label for name in self.controls}
        self.layout = column(*self._explained(shown))
        if folded:
            self.layout.append(Fold(fold, *self._explained(folded)))

    def read(self, **held: Any) -> Settings:
        """Check what the controls say. `held` options, as of the page's record, come first."""
        values = {name: control.value for name, control in self.controls.items()}
        given = {
            name: parse(value) if (parse := self._declared[name].parse) else value
            for name, value in values.items()
            if value != ""
        }
        return self._declaration.among(given | held)

    def fill(self, options: Mapping[str, Any]) -> None:
        """Show those options that have controls, such as a result's. None means the default."""
        for name, control in self.controls.items():
            if name in options:
                value = self._declared[name].default if options[name] is None else options[name]
                if isinstance(value, list | tuple):
                    value = ", ".join(f"{part:g}" for part in value)
                control.value = (value or "") if isinstance(control, mui.TextInput) else value

    def _explained(self, names: Sequence[str]) -> list[Any]:
        return [
            part
            for name in names
            for part in (self.controls[name], hint(self._declared[name].help))
        ]


def _control(setting: Setting, choices: Mapping[str, Any] | None) -> Any:
    choices = choices or {str(value).capitalize(): value for value in setting.choices}
    if choices:
        return select(setting.label, choices, setting.default)
    if setting.kind is bool:
        return checkbox(setting.label, setting.default)
    if setting.kind is str or setting.parse:
        return text_entry(setting.label, setting.default or "")
    empty = "automatic" if setting.default is None else "default"
    return Number(setting.label, setting.default, empty=empty)

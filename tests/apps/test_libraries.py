"""What the pages rely on within other libraries. See to these before raising a version's bound."""

import inspect
import re

import panel as pn
import panel_material_ui as mui
from panel.io import document
from panel_material_ui.base import MaterialComponent

from locations import REPOSITORY
from terrazzo.apps.widgets.scripts import Saver

APPS = REPOSITORY / "workbench/terrazzo/apps"


def test_only_one_module_reaches_into_other_objects():
    private = re.compile(r"(?<!\bself)\._(?!replace|asdict|repr_)[a-z]")
    reaching = {path.name for path in APPS.rglob("*.py") if private.search(path.read_text("utf-8"))}
    assert reaching == {"notebook.py"}


def test_panel_notes_that_its_scripts_are_loaded():
    assert isinstance(pn.extension._loaded, bool)
    assert "_loaded = True" in inspect.getsource(pn.extension)


def test_each_material_widget_carries_the_bundle_by_one_method(monkeypatch):
    render = MaterialComponent._render_esm.__func__
    assert list(inspect.signature(render).parameters) == ["cls", "compiled", "server"]
    with pn.config.set(inline=True):
        assert mui.Button._render_esm() == MaterialComponent._bundle_path.read_text("utf-8")
    monkeypatch.setattr(MaterialComponent, "_render_esm", classmethod(lambda *_, **__: "short"))
    assert mui.Button()._get_properties(None)["esm"] == "short"


def test_a_script_reaches_the_browser_and_can_be_sent_a_message():
    saver, sent = Saver(), []
    assert "link.download" in saver.get_root().esm
    saver._send_event = lambda _, data: sent.append(data)
    saver.send("message")
    assert sent == ["message"]


def test_panels_queue_is_one_that_the_nudges_were_tried_on():
    """`tasks.py` nudges the queue of Panel 1.9. With another queue, try a run on a slow link."""
    queues = {name for name in vars(document) if name.startswith("_WRITE_")} - {"_WRITE_LOCK"}
    assert queues - {"_WRITE_FUTURES", "_WRITE_BLOCK"} in ({"_WRITE_MSGS"}, {"_WRITE_EVENTS"})

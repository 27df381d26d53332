"""Long names and many classes are readable in full, on the pages and in the reports."""

import re

import numpy as np
import pytest

import terrazzo as tz
from apps.served import open_tab, ready_for_mouse, see, upload, visible, visit
from terrazzo.plots.labels import telling_parts, wrapped

# The two differ only in the middle, where a cut would fall.
LONG = [
    f"Tumor: PanCK+ PD-L1+ HLA-DR+ Ki67{sign} (proliferating, invasive margin)" for sign in "+-"
]
# What Bokeh has laid out: the ticks' texts and boxes, and the room of titles and colour bars.
_FAULTS = """() => {
    const faults = [], ticks = [], ink = document.createElement("canvas").getContext("2d")
    for (const view of Bokeh.index.all_views()) {
        const plot = view.parent, model = view.model
        if (plot?.model?.type != "Figure" || !plot.el.checkVisibility() || !model.visible) continue
        if (model.type == "Title" || model.type == "ColorBar") {
            const isTitle = model.type == "Title", given = isTitle ? model.text : model.title
            const room = plot.bbox.width - plot.frame.bbox.left - (model.offset ?? 0)
            ink.font = (isTitle ? view.visuals.text : view.visuals.title_text).font_value()
            for (const line of (given?.text ?? given ?? "").split("\\n"))
                if (ink.measureText(line).width > room) faults.push(`cut: ${line}`)
        }
        if (model.type != "LinearAxis" || !model.formatter.args?.labels) continue
        const texts = view.tick_coords.major[view.dimension].map(
            (place) => model.formatter.args.labels[place])
        const scale = view.dimension ? plot.frame.y_scale : plot.frame.x_scale
        const step = Math.abs(scale.compute(1) - scale.compute(0))
        const turn = model.major_label_orientation
        ink.font = view.visuals.major_label_text.font_value()
        const needs = texts.map((text) => {
            const height = text.split("\\n").length * parseInt(model.major_label_text_font_size)
            ticks.push(text.replaceAll("\\n", " "))
            if (view.dimension) return height
            return typeof turn == "number" ? height / Math.sin(turn) : ink.measureText(text).width
        })
        needs.slice(1).forEach((need, at) => {
            if ((need + needs[at]) / 2 > step + 0.5) faults.push(`overlap: ${texts[at]}`)
        })
    }
    if (document.documentElement.scrollWidth > innerWidth) faults.push("wider than the window")
    return {faults, ticks}
}"""


def fit_of_25(simulation, *first):
    """Each simulated class is split into several."""
    names, cells = [*first, *(f"CD{number}+ T cells" for number in range(23))], simulation.cells
    parts = np.random.default_rng(0).integers(0, 9, len(cells))
    codes = (cells["cell_class"].factorize()[0] + 3 * parts) % 25
    cells = cells.assign(cell_class=np.array(names)[codes])
    return tz.potts.fit(cells, regions=1, lattice=(24, 24), iterations=20, progress=False), names


def assert_readable(tab, names):
    ready_for_mouse(tab)
    found = tab.evaluate(_FAULTS)
    assert not found["faults"]
    for name in names:
        assert any(name in tick for tick in found["ticks"])


@pytest.mark.browser
@pytest.mark.slow
def test_25_classes_with_long_names_are_readable(server, new_page, simulation, tmp_path):
    result, names = fit_of_25(simulation, *LONG)
    tz.save(result, tmp_path / "many.nc")
    tab = visit(new_page(), server)
    upload(tab, "Open a result", tmp_path / "many.nc")
    see(tab, "in 25 classes")
    open_tab(tab, "Interactions")
    see(tab, "Enrichment need not have θ's sign")
    assert_readable(tab, names)
    pair = visible(tab.get_by_role("combobox", name=re.compile("^Pair")))
    pair.click()
    visible(tab.locator("li").get_by_text(" | ".join(sorted(LONG)))).click()
    chosen = pair.filter(has_text=LONG[1])
    assert chosen.evaluate("(entry) => entry.scrollWidth <= entry.clientWidth")

    # Shorter names stand under their columns.
    shorter = fit_of_25(simulation, "CD68+CD163+ macrophages", "B cells")
    for fit, own in (result, names), shorter:
        tz.report(fit, tmp_path / "report.html", overwrite=True)
        tab.goto((tmp_path / "report.html").as_uri())
        assert_readable(tab, own)
        keys = {" ".join(text.split()) for text in tab.locator(".bk-label").all_inner_texts()}
        assert keys >= set(own)


def test_wrapping_loses_no_letter():
    rng = np.random.default_rng(0)
    for _ in range(200):
        text = "".join(rng.choice(list("abc+- "), rng.integers(1, 200)))
        lines = wrapped(text, letters := rng.integers(10, 60)).split("\n")
        assert max(map(len, lines)) <= letters
        assert "".join("".join(lines).split()) == "".join(text.split())


def test_captions_keep_what_tells_images_apart():
    names = [f"2024-03-11_TMA_A_scan1_core_{number}_component_data" for number in (101, 102)]
    assert telling_parts(names, 20) == ["…101…", "…102…"]
    assert telling_parts(["A1", "A2"], 20) == ["A1", "A2"]
    assert len(telling_parts(names[:1], 20)[0]) == 20

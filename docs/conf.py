"""Build the manual as a site. development.md has the command."""

import sys
from importlib import metadata
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "_extensions"))

project = "Terrazzo"
release = metadata.version("terrazzo")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "from_code"]
nitpicky = True
myst_heading_anchors = 4
myst_enable_extensions = ["attrs_block"]

default_role = "literal"
add_module_names = False
autodoc_default_options = {
    "members": True,
    # Types that the functions' own docstrings describe, and an error's plumbing.
    "exclude-members": "Linkage, LogRank, SimulatedCohort, Simulation, renamed, worded",
}
autodoc_typehints = "none"  # their aliases unfold into lines of unions
napoleon_use_param = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"Terrazzo {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_copy_source = html_show_copyright = html_show_sphinx = False
html_show_search_summary = False  # which a site that is opened from disk cannot fetch
html_theme_options = {
    "light_css_variables": {
        f"color-{name}": "#1b5e7a"  # the workbench's own
        for name in ("brand-primary", "brand-content", "brand-visited", "api-name")
    }
}

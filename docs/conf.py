"""How Sphinx builds the manual as a site. ``make docs`` runs it."""

import re

from sphinx.util.nodes import make_refnode

import pymc_forest

project = "pymc-forest"
release = pymc_forest.__version__
author = copyright = "the pymc-forest developers"

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["**/.ipynb_checkpoints"]
html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = html_css_files = ["site.css"]
highlight_language = "none"

myst_heading_anchors = 3

nb_execution_mode = "force"
nb_execution_timeout = 900  # a first fit compiles
nb_execution_raise_on_error = True
nb_merge_streams = True
nb_output_stderr = "remove"  # warnings name paths on the machine that builds the site

default_role = "py:obj"
add_module_names = False
autodoc_member_order = "groupwise"
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_param = False
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

# Two files outside this folder are pages of the site too, through a page that includes each.
_INCLUDED = {"../data/README.md": "data.md", "../CHANGELOG.md": "changelog.md"}


def _link_to_included_pages(app, name, source):
    for outside, page in _INCLUDED.items():
        source[0] = re.sub(rf"(\]\((?:\.\./)*){re.escape(outside)}", rf"\1{page}", source[0])


def _link_by_short_name(app, env, node, text):
    """Let a docstring write `Checks` or `save`, if just one documented name ends in that."""
    if node.get("refdomain") != "py":
        return None
    objects = env.domains["py"].objects
    ending = f".{node['reftarget']}"
    found = [entry for name, entry in objects.items() if name.endswith(ending)]
    places = {(entry.docname, entry.node_id) for entry in found}
    if public := objects.get(f"pymc_forest{ending}"):
        places = {(public.docname, public.node_id)}
    if len(places) != 1:
        return None
    return make_refnode(app.builder, node["refdoc"], *places.pop(), text)


def setup(app):
    app.connect("source-read", _link_to_included_pages)
    app.connect("missing-reference", _link_by_short_name)

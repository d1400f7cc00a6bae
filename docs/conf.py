"""The manual as a site: `sphinx-build --fail-on-warning docs build/site`."""

import fastelm

project = "fastelm"
author = "the fastelm developers"
copyright = f"2026, {author}"
release = fastelm.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = f"fastelm {release}"
html_copy_source = False

# Headings get the anchors that GitHub gives them, so the pages' links work in both places.
myst_heading_anchors = 4
highlight_language = "text"
smartquotes = False  # a "string" in a docstring is meant to be typed

# A `name` in a docstring is code, and a link if it is a public name.
default_role = "py:obj"
autodoc_typehints = "none"
autodoc_preserve_defaults = True
autodoc_member_order = "groupwise"
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False  # so that arguments that share a description are listed once
napoleon_use_rtype = False
add_module_names = False
toc_object_entries_show_parents = "hide"

"""Fills the HTML templates, escaping every value."""

import re
from typing import Any

import jinja2

_environment = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_CAPTION = _environment.from_string(
    '<p id="run" style="margin: 0 0 6px; font: 0.87rem system-ui, sans-serif; color: #616e7c">'
    "{{ caption }}</p>"
)


def render(template: str, **values: Any) -> str:
    return _environment.get_template(template).render(values)


def with_caption(page: str, caption: str) -> str:
    """Any HTML page, with a line of text at its top."""
    start = re.search(r"<body\b[^>]*>", page, re.I) or re.search(r"<!doctype[^>]*>", page, re.I)
    at = start.end() if start else 0
    return page[:at] + _CAPTION.render(caption=caption) + page[at:]

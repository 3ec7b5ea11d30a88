"""Joins the page's modules into one script: a page that is one file has nothing to import from."""

import re
from functools import cache
from graphlib import TopologicalSorter
from importlib.resources import files

_IMPORT = re.compile(r'^import [^;]*"\./(\w+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


@cache
def page_script() -> str:
    """The modules then share one scope, so no two may declare the same name."""
    folder = files(__package__) / "templates" / "script"
    names = sorted(each.name for each in folder.iterdir() if each.name.endswith(".js"))
    sources = {name: (folder / name).read_text("utf-8") for name in names}
    order = TopologicalSorter({name: _IMPORT.findall(text) for name, text in sources.items()})
    whole = "".join(sources[name] for name in order.static_order())
    return _EXPORT.sub("", _IMPORT.sub("", whole))

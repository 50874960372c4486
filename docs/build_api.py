"""Write api.md from the public names' signatures and docstrings: python docs/build_api.py"""

import functools
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bayesbandit as bb

PAGE = Path(__file__).with_name("api.md")
_INTRODUCTION = """# API reference

Every public name, with its docstring. `python docs/build_api.py` writes this page, so edit the
docstrings and not the page. Anything that a caller can correct raises `bayesbandit.InputError`."""
_SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.M)
_LISTS = ("Parameters", "Attributes", "Returns", "Yields", "Raises")
_METHODS = (property, functools.cached_property, classmethod, staticmethod)


def build() -> str:
    """Return the page's text."""
    modules = {module: _public(module) for module in (bb, bb.posteriors, bb.bandits, bb.plots)}
    parts = [_INTRODUCTION, "| Module | Names |\n|---|---|"]
    for module, members in modules.items():
        links = ", ".join(f"[{name}](#{name.lower()})" for name in members)
        parts[-1] += f"\n| `{module.__name__}` | {links} |"
    listed = {member for members in modules.values() for member in members.values()}
    for module, members in modules.items():
        parts.append(f"## {module.__name__}")
        for name, member in members.items():
            parts += [f"### {name}", *_entry(name, member)]
            for own, method in _methods(member, listed):
                parts += [f"#### {name}.{own}", *_entry(own, method)]
    return "\n\n".join(parts) + "\n"


def _public(module: Any) -> dict[str, Any]:
    members = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
    return {name: member for name, member in members.items() if callable(member)}


def _methods(owner: Any, listed: set[Any]) -> Iterator[tuple[str, Any]]:
    """Yield a class's documented members, except those described under a base class."""
    # A policy's methods are for the simulator and the Agent to call.
    if not inspect.isclass(owner) or issubclass(owner, bb.bandits.Policy):
        return
    seen = {name for base in owner.__mro__[1:] if base in listed for name in dir(base)}
    for base in owner.__mro__:
        for name, member in vars(base).items():
            is_method = inspect.isfunction(member) or isinstance(member, _METHODS)
            if is_method and member.__doc__ and not name.startswith("_") and name not in seen:
                seen.add(name)
                yield name, getattr(owner, name)


def _entry(name: str, member: Any) -> Iterator[str]:
    if callable(member) and not (inspect.isclass(member) and issubclass(member, Exception)):
        signature = inspect.signature(member)
        bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
        call = f"{name}{inspect.Signature([p for p in bare if p.name != 'self'])}"
        yield _block(textwrap.fill(call, 96, subsequent_indent="    "))
    description, *sections = _SECTION.split(inspect.getdoc(member) or "")
    yield _prose(description)
    for title, body in zip(sections[::2], sections[1::2]):
        yield f"**{title}**"
        if title in _LISTS:
            items = (item.partition("\n") for item in re.split(r"\n(?=\S)", body.strip()))
            yield "\n".join(
                f"- `{key}`: {_prose(' '.join(text.split()))}" for key, _, text in items
            )
        else:
            yield _block(body.strip()) if title == "Examples" else _prose(body)


def _block(text: str) -> str:
    return f"```text\n{text}\n```"


def _prose(text: str) -> str:
    return text.strip().replace("``", "`").replace("::\n", ":\n")


if __name__ == "__main__":
    PAGE.write_text(build(), encoding="utf-8")

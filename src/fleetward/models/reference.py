"""Writes the manual's page on blocks from their definitions: `python -m fleetward.models.reference`."""

import itertools
import json

from fleetward.models.catalogue import BlockDescription, ParameterDescription, PortDescription, catalogue

_INTRODUCTION = """# Blocks

<!-- Generated: python -m fleetward.models.reference > docs/blocks.md -->

Every type of block that a [model](models.md) can use. A wire is `block` for its first output, or
`block.port`. A duration is seconds, or text such as `5m`. To add a type, see
[Writing blocks](writing-blocks.md).

## Wires

An input keeps its last value. A pulse lasts for one instant, and may carry properties. A block runs once for
each instant at which an input changes, after all its sources. The first value on a wire counts as a change.

| From \\ to | pulse | boolean | float | string |
|---|---|---|---|---|
| pulse | same | true for that instant | refused | refused |
| boolean | on turning true | same | 0 or 1 | `true` or `false` |
| float | on a change | not zero | same | as text |
| string | on a change | not empty | refused | same |
| any | on a change, but not to false | not zero, empty or false | fails on text or a pulse | as text |

Everything connects to `any`.

## Failures

A block that gets a value it cannot use, such as text in place of a number, fails for that device alone. It
gives nothing until that input is good again, and the instance shows the cause. Blocks that do not depend on
it carry on, so `missing_data` can still watch the device's other metrics.

## Windows

A window takes the same memory however fast the readings come. Time-weighted blocks are exact for values that
hold for a twentieth of the window or longer. Faster values are pooled by twentieths, and the pool that is
leaving the window counts pro rata.
"""


def page() -> str:
    groups = [
        (name, list(blocks)) for name, blocks in itertools.groupby(catalogue(), lambda each: each.category)
    ]
    index = [
        f"| {name.capitalize()} | {', '.join(f'[{b.type}](#{b.type})' for b in blocks)} |"
        for name, blocks in groups
    ]
    parts = [_INTRODUCTION, "\n".join(["## Index\n", "| Category | Blocks |", "|---|---|", *index, ""])]
    for name, blocks in groups:
        parts += [f"## {name.capitalize()}\n", *map(_block, blocks)]
    return "\n".join(parts)


def _block(block: BlockDescription) -> str:
    aliases = f" Also called {' or '.join(f'`{name}`' for name in block.aliases)}." if block.aliases else ""
    rows = [
        *_ports("Input", block.inputs),
        *_ports("Output", block.outputs),
        *(f"| Parameter | `{each.name}` | {_kind(each)} | {each.description} |" for each in block.parameters),
    ]
    table = ["| | Name | Type | Meaning |", "|---|---|---|---|", *rows]
    return "\n".join([f"### {block.type}\n", f"{block.description}{aliases}\n", *table, ""])


def _ports(side: str, ports: list[PortDescription]) -> list[str]:
    """Numbered ports share a row."""
    rows = []
    for _, alike in itertools.groupby(ports, lambda port: (port.name.rstrip("12345"), port.description)):
        first, *others = alike
        name = f"`{first.name}`" + (f" to `{others[-1].name}`" if others else "")
        rows.append(
            f"| {side} | {name} | {first.type}{', required' * first.required} | {first.description} |"
        )
    return rows


def _kind(parameter: ParameterDescription) -> str:
    kind = " or ".join(f"`{choice}`" for choice in parameter.choices) or parameter.kind
    if parameter.required or parameter.default in (None, "", [], {}):
        return kind + ", required" * parameter.required
    return f"{kind}; default `{json.dumps(parameter.default).strip(chr(34))}`"


if __name__ == "__main__":
    print(page(), end="")

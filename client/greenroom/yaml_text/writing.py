"""Writes YAML that reads back the same, here and in other tools."""

import json
import re
from typing import Any

import yaml

from greenroom.yaml_text.scalars import NUMBER, NumberLiteral

_FLOAT = "tag:yaml.org,2002:float"
_NO_FOLDING = 2**30
# Other line breaks would be read back as plain ones.
_NEEDS_ESCAPES = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_as_json = json.JSONEncoder(ensure_ascii=False).encode


class _Writer(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def analyze_scalar(self, scalar: str) -> Any:
        """Allow block style for text with a tab or a trailing space, which PyYAML would fold into
        one quoted line.
        """
        analysis = super().analyze_scalar(scalar)
        analysis.allow_block = bool(scalar.strip()) and not _NEEDS_ESCAPES.search(scalar)
        analysis.allow_single_quoted = False
        return analysis

    def write_literal(self, text: str) -> None:
        super().write_literal(text)
        self.open_ended = False  # Otherwise `|+` would end the document.

    def determine_block_hints(self, text: str) -> str:
        hints = str(super().determine_block_hints(text))
        return f"2{hints}" if text.startswith("\t") else hints


def _text(writer: _Writer, text: str) -> yaml.Node:
    return writer.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


_Writer.add_implicit_resolver(_FLOAT, NUMBER, list("-.0123456789"))
_Writer.add_representer(str, _text)
_Writer.add_representer(NumberLiteral, lambda writer, n: writer.represent_scalar(_FLOAT, n.word))


def dump(data: dict[str, Any] | list[Any], *, flow: bool = False) -> str:
    """Write YAML with the keys in the order given, and without a final line break."""
    text = yaml.dump(
        data,
        Dumper=_Writer,
        default_flow_style=flow,
        sort_keys=False,
        allow_unicode=True,
        width=_NO_FOLDING,
    )
    return text.removesuffix("\n")


def dump_quickly(data: Any) -> str:
    """Write YAML for the server, on one line with all text quoted.

    This is many times quicker than `dump`.
    """
    match data:
        case dict():
            pairs = (f"? {dump_quickly(str(k))}: {dump_quickly(v)}" for k, v in data.items())
            return f"{{{', '.join(pairs)}}}"
        case list() | tuple():
            return f"[{', '.join(map(dump_quickly, data))}]"
        case NumberLiteral():
            return data.word
    return _NEEDS_ESCAPES.sub(lambda found: f"\\u{ord(found[0]):04x}", _as_json(data))

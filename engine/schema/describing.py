"""Generates JSON Schema in which the docstring beneath a field is its description.

pydantic's own `use_attribute_docstrings` reads the source as each class is defined, which is a
quarter of the time that a process takes to start. Here it is read when a schema is asked for.
"""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue


class Described(GenerateJsonSchema):
    def model_schema(self, schema: Any) -> JsonSchemaValue:
        generated, model = super().model_schema(schema), schema["cls"]
        for name, field in model.model_fields.items():
            found = (
                _docstrings(base.__module__).get((base.__name__, name)) for base in model.mro()
            )
            part = generated.get("properties", {}).get(field.alias or name)
            if (text := next(filter(None, found), None)) and part is not None:
                part.setdefault("description", text)
        return generated


@cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    """Return the docstrings of a module's fields, keyed by class name and field name."""
    found = {}
    if hasattr(sys.modules[module], "__file__"):
        source = ast.parse(inspect.getsource(sys.modules[module]))
        for owner in (node for node in ast.walk(source) if isinstance(node, ast.ClassDef)):
            for pair in pairwise(owner.body):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[owner.name, name] = inspect.cleandoc(text)
    return found

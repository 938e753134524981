"""Finds what a later OpenAPI document would break for a program written against an earlier one."""

_LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems")
_UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")


def breaks(old, new):
    return list(_Comparison(old, new).documents())


class _Comparison:
    def __init__(self, old, new):
        self.old, self.new, self._judged = old, new, {}

    def documents(self):
        for path, methods in self.old["paths"].items():
            for method, operation in methods.items():
                later = self.new["paths"].get(path, {}).get(method)
                faults = self._operations(operation, later) if later else ["is gone"]
                yield from (f"{method.upper()} {path} {fault}" for fault in faults)

    def _operations(self, old, new):
        yield from self._schemas(_parameters(old), _parameters(new), sent=True)
        yield from self._contents(old.get("requestBody", {}), new.get("requestBody", {}), True)
        for status, answer in old["responses"].items():
            if status not in new["responses"]:
                yield f"no longer answers {status}"
            else:
                yield from self._contents(answer, new["responses"][status], sent=False)

    def _contents(self, old, new, sent):
        for media_type, content in old.get("content", {}).items():
            if later := new.get("content", {}).get(media_type):
                yield from self._schemas(content["schema"], later["schema"], sent)
            else:
                yield f"no longer has {media_type}"

    def _schemas(self, old, new, sent):
        """Each form that was `sent` must still be taken, and each that was read still be given."""
        key = (id(old), id(new), sent)
        if key not in self._judged:
            self._judged[key] = []  # A schema may hold itself.
            earlier, later = _forms(old, self.old), _forms(new, self.new)
            faults = [
                fault
                for form in earlier
                for fault in min((list(self._forms(form, each, sent)) for each in later), key=len)
            ]
            if not sent and _types(earlier) and not _types(later) <= _types(earlier):
                faults.append("may now be of another type")
            self._judged[key] = faults
        return self._judged[key]

    def _forms(self, old, new, sent):
        if new.get("type") not in (old.get("type"), None):
            yield from ["has another type"] * 100  # Never the nearest of several forms.
            return
        if _values(new) and not _values(old) <= _values(new):
            yield "lost a value"
        if sent:
            yield from _tightened(old, new)
        was, now = set(old.get("required", ())), set(new.get("required", ()))
        yield from (f"now requires {name}" for name in now - was if sent)
        yield from (f"may now leave out {name}" for name in was - now if not sent)
        for name, part in old.get("properties", {}).items():
            later = new.get("properties", {}).get(name)
            faults = ["is gone"] if later is None else self._schemas(part, later, sent)
            yield from (f"{name}: {fault}" for fault in set(faults))
        for inner in ("items", "additionalProperties"):
            if isinstance(old.get(inner), dict) and isinstance(new.get(inner), dict):
                yield from self._schemas(old[inner], new[inner], sent)


def _tightened(old, new):
    for bound in _LOWER:
        if bound in new and new[bound] > old.get(bound, -float("inf")):
            yield f"has a higher {bound}"
    for bound in _UPPER:
        if bound in new and new[bound] < old.get(bound, float("inf")):
            yield f"has a lower {bound}"
    if new.get("pattern") not in (old.get("pattern"), None):
        yield "has another pattern"
    if _values(new) and not _values(old):
        yield "takes only some values"


def _forms(schema, document):
    if "$ref" in schema:
        return _forms(document["components"]["schemas"][schema["$ref"].split("/")[-1]], document)
    options = schema.get("anyOf") or schema.get("oneOf")
    return (
        [form for option in options for form in _forms(option, document)] if options else [schema]
    )


def _types(forms):
    return {str(form["type"]) for form in forms if "type" in form}


def _values(schema):
    return set(schema.get("enum", [schema["const"]] if "const" in schema else ()))


def _parameters(operation):
    """As the schema of one object. It is kept on the operation, so that its id stays its own."""
    listed = operation.get("parameters", ())
    return operation.setdefault(
        "x-parameters",
        {
            "properties": {each["name"]: each["schema"] for each in listed},
            "required": [each["name"] for each in listed if each.get("required")],
        },
    )

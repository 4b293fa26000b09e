"""Holds an output to its schema, and then to more than a schema with room to grow can ask: nothing undescribed."""
import functools
import json
import warnings

import jsonschema

from harness import ROOT

SCHEMAS = ROOT / "schemas"
warnings.filterwarnings("ignore", "jsonschema.RefResolver")  # its successor is not in Debian 12


@functools.cache
def load(file):
    return json.loads((SCHEMAS / file).read_text())


def errors(file, value):
    """As any user's validator finds them."""
    resolver = jsonschema.RefResolver((SCHEMAS / file).as_uri(), load(file))
    return [f"{'/'.join(map(str, error.absolute_path))}: {error.message[:200]}"
            for error in jsonschema.Draft202012Validator(load(file), resolver=resolver).iter_errors(value)]


def follow(file, reference):
    target, _, name = reference.partition("#/$defs/")
    return target or file, load(target or file)["$defs"][name]


def applying(file, schema, value):
    """(file, schema) of this schema and all that it brings to bear on the value."""
    yield file, schema
    if schema is True:
        return
    if "$ref" in schema:
        yield from applying(*follow(file, schema["$ref"]), value)
    for part in schema.get("allOf", []):
        yield from applying(file, part, value)
    if "if" in schema:
        branch = "then" if jsonschema.Draft202012Validator(schema["if"]).is_valid(value) else "else"
        yield from applying(file, schema.get(branch, {}), value)


def undescribed(given, value, seen, path=""):
    """Fields and names that none of the `given` (file, schema) describes. Adds the id of each one used to `seen`."""
    found = [pair for file, schema in given for pair in applying(file, schema, value)]
    if any(schema is True for _, schema in found):
        return
    seen.update(id(schema) for _, schema in found)
    if isinstance(value, dict):
        for key, item in value.items():
            inner = [(file, schema.get("properties", {}).get(key, schema.get("additionalProperties")))
                     for file, schema in found]
            inner = [pair for pair in inner if pair[1]]
            yield from undescribed(inner, item, seen, f"{path}/{key}") if inner else [f"{path}/{key}"]
    elif isinstance(value, list):
        inner = [(file, schema["items"]) for file, schema in found if "items" in schema]
        for item in value:
            yield from undescribed(inner, item, seen, f"{path}/*")
    elif value is not None and any(value not in schema.get("examples", [value]) for _, schema in found):
        yield f"{path} = {value}"


def faults(command, value, seen):
    file = f"{command}.schema.json"
    return errors(file, value) + sorted({f"{place} is not in schemas/{file}"
                                         for place in undescribed([(file, load(file))], value, seen)})


def fields(schema, path=""):
    """(path, schema) of every field that one file describes."""
    for name, field in schema.get("properties", {}).items():
        yield f"{path}/{name}", field
        yield from fields(field, f"{path}/{name}")
    for name, definition in schema.get("$defs", {}).items():
        yield from fields(definition, name)
    for keyword in ("items", "additionalProperties"):
        if isinstance(schema.get(keyword), dict):
            yield from fields(schema[keyword], f"{path}/*")

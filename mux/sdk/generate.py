#!/usr/bin/env python3
"""Writes the SDKs' types and methods from mux/api/openrpc.json. With --check, it fails if any is out of date."""

import json
import keyword
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

SDK = Path(__file__).resolve().parent
MARK = "Generated from openrpc.json by mux/sdk/generate.py. Do not edit: run scripts/references."
WIDTH = 120


@dataclass
class Field:
    """A parameter of a method, or a field of an object."""

    name: str
    schema: Json
    is_required: bool
    description: str


@dataclass
class Method:
    name: str
    description: str
    parameters: list[Field]
    reply: Json
    is_repeat_safe: bool
    item: Json | None
    """The schema of the items, if the method is a paged list."""

    @property
    def verb(self) -> str:
        return self.name.rpartition("/")[2]


def pascal(name: str) -> str:
    return "".join(word.capitalize() for word in name.replace("/", "_").split("_"))


def camel(name: str) -> str:
    return name[0] + pascal(name)[1:]


def referred_name(schema: Json) -> str:
    return str(schema["$ref"]).rpartition("/")[2]


def described(description: str, schema: Json) -> str:
    if schema.get("default") in (None, False, "", [], {}):
        return description
    return f"{description} The default is `{schema['default']}`.".strip()


def fields_of(schema: Json) -> list[Field]:
    required = schema.get("required", [])
    return [
        Field(name, field, name in required, described(field.get("description", ""), field))
        for name, field in schema.get("properties", {}).items()
    ]


def alternatives(schema: Json) -> list[Json]:
    """The forms that a value may take, each of which is a `$ref`, a `const` or a single `type`."""
    if listed := schema.get("oneOf") or schema.get("anyOf"):
        return [form for alternative in listed for form in alternatives(alternative)]
    if "enum" in schema:
        return [{"const": value} for value in schema["enum"]]
    if isinstance(schema.get("type"), list):
        return [{**schema, "type": kind} for kind in schema["type"]]
    return [schema]


def is_record(schema: Json) -> bool:
    return schema.get("type") == "object" and not isinstance(schema.get("additionalProperties"), dict)


def wrapped(text: str, width: int) -> list[str]:
    return [line for paragraph in text.split("\n") for line in textwrap.wrap(paragraph, width) or [""]]


class Api:
    """The OpenRPC document, in the form that both languages need."""

    def __init__(self, document: Json) -> None:
        self.schemas: dict[str, Json] = document["components"]["schemas"]
        self.errors: dict[str, Json] = document["components"]["errors"]
        self.notifications = {it["name"]: referred_name(it["params"]) for it in document["x-notifications"]}
        self.subjects: dict[str, list[Method]] = {}
        for method in document["methods"]:
            self.subjects.setdefault(method["name"].rpartition("/")[0], []).append(self.read_method(method))
        self.without_subject = self.subjects.pop("")

    def read_method(self, method: Json) -> Method:
        parameters = [
            Field(it["name"], it["schema"], it["required"], described(it.get("description", ""), it["schema"]))
            for it in method["params"]
        ]
        reply = method["result"]["schema"]
        item = None
        if any(parameter.name == "limit" for parameter in parameters):
            item = self.schemas[referred_name(reply)]["properties"]["items"]["items"]
        description = method["description"]
        if method["x-scope"]:
            description += f"\n\nScope: `{method['x-scope']}`."
        return Method(method["name"], description, parameters, reply, method["x-repeat-is-safe"], item)


class Python:
    SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}

    def __init__(self, api: Api) -> None:
        self.api = api
        self.classes: list[str] = []

    def docstring(self, text: str, indent: int) -> str:
        if not text:
            return ""
        lines = "\n".join(wrapped(text.replace("\\", "\\\\"), WIDTH - indent - 8))
        ending = "\n" if "\n" in lines or lines.endswith('"') else ""
        return textwrap.indent(f'"""{lines}{ending}"""\n', " " * indent)

    def type_of(self, schema: Json, name: str = "", module: str = "") -> str:
        """An object that has no name in the document becomes a class, whose name starts with `name`."""
        forms = []
        if constants := [json.dumps(form["const"]) for form in alternatives(schema) if "const" in form]:
            forms.append(f"Literal[{', '.join(constants)}]")
        for form in alternatives(schema):
            if "const" in form:
                continue
            if "$ref" in form:
                forms.append(module + referred_name(form))
            elif form["type"] == "array":
                forms.append(f"list[{self.type_of(form['items'], name, module)}]")
            elif is_record(form):
                fields = fields_of(form)
                forms.append(name + (pascal(fields[0].name) if len(fields) == 1 else "Fields"))
                self.add_class(forms[-1], form)
            elif form["type"] == "object":
                forms.append(f"dict[str, {self.type_of(form['additionalProperties'], name, module)}]")
            else:
                forms.append(self.SCALARS[form["type"]])
        return " | ".join(forms)

    def add_class(self, name: str, schema: Json) -> None:
        required = ""
        optional = ""
        for field in fields_of(schema):
            line = f"    {field.name}: {self.type_of(field.schema, name)}\n{self.docstring(field.description, 4)}"
            if field.is_required:
                required += line
            else:
                optional += line
        docstring = self.docstring(schema.get("description", ""), 4)
        if not optional:
            self.classes.append(f"class {name}(TypedDict):\n{docstring}{required}")
        elif not required:
            self.classes.append(f"class {name}(TypedDict, total=False):\n{docstring}{optional}")
        else:
            # Python 3.10 has no NotRequired.
            self.classes.append(f"class _{name}Required(TypedDict):\n{required}")
            self.classes.append(f"class {name}(_{name}Required, total=False):\n{docstring}{optional}")

    def types(self) -> str:
        aliases = []
        for name, schema in self.api.schemas.items():
            if is_record(schema):
                self.add_class(name, schema)
            else:
                aliases.append(f"{name}: TypeAlias = {self.type_of(schema, name)}")
                aliases.append(self.docstring(schema["description"], 0))
        notifications = []
        for method, params in self.api.notifications.items():
            notifications.append(f"{pascal(method)}Notification")
            self.classes.append(
                f'class {notifications[-1]}(TypedDict):\n    method: Literal["{method}"]\n    params: {params}\n'
            )
        aliases.append(f"Notification: TypeAlias = {' | '.join(notifications)}")
        aliases.append(f"ErrorName: TypeAlias = {self.type_of({'enum': list(self.api.errors)})}")
        codes = {name: error["code"] for name, error in self.api.errors.items()}
        return "\n".join(
            [
                f'# {MARK}\n"""The objects of the API, which are plain dictionaries at run time."""',
                "from __future__ import annotations\n\nfrom typing import Literal, TypeAlias, TypedDict",
                *self.classes,
                *aliases,
                f"ERROR_CODES: dict[ErrorName, int] = {codes}",
            ]
        )

    def signature(self, parameters: list[Field]) -> str:
        declared = []
        for parameter in parameters:
            kind = self.type_of(parameter.schema, module="types.").replace("list[", "Sequence[")
            if not parameter.is_required:
                kind = f"{kind.removesuffix(' | None')} | None = None"
            declared.append(f"{parameter.name}: {kind}")
        return ", ".join(["self", "*", *declared]) if declared else "self"

    def method(self, method: Method) -> str:
        parameters = list(method.parameters)
        arguments = f'"{method.name}", {{' + ", ".join(f'"{it.name}": {it.name}' for it in parameters) + "}"
        key = "None"
        if not method.is_repeat_safe:
            key = "idempotency_key"
            parameters.append(Field(key, {"type": "string"}, False, "A repeat with the same key has no second effect."))
        notes = "".join(f"\n:param {it.name}: {it.description}" for it in parameters if it.description)
        reply = self.type_of(method.reply, module="types.")
        name = f"{method.verb}_" if keyword.iskeyword(method.verb) else method.verb
        text = f"    async def {name}({self.signature(parameters)}) -> {reply}:\n"
        text += self.docstring(f"{method.description}\n{notes}".strip(), 8)
        text += f"        return cast({reply}, await self._call({arguments}, {key}))\n"
        if method.item:
            item = self.type_of(method.item, module="types.")
            text += f"    def {method.verb}_all({self.signature(method.parameters)}) -> AsyncIterator[{item}]:\n"
            text += self.docstring(f"Gives the items of every page of `{method.verb}`.", 8)
            text += f"        return all_items(self._call, {arguments})\n"
        return text

    def methods(self) -> str:
        text = f'# {MARK}\n"""A function for each method of the API."""\n'
        text += "from collections.abc import AsyncIterator, Sequence\nfrom typing import cast\n\n"
        text += "from . import types\nfrom ._paging import Call, all_items\n"
        constructor = "    def __init__(self, call: Call) -> None:\n        self._call = call\n"
        for subject, methods in self.api.subjects.items():
            text += f"class {pascal(subject)}Methods:\n{constructor}" + "".join(map(self.method, methods))
        text += f"class Methods:\n{constructor}"
        text += "".join(f"        self.{subject} = {pascal(subject)}Methods(call)\n" for subject in self.api.subjects)
        return text + "".join(map(self.method, self.api.without_subject))


class TypeScript:
    SCALARS = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}

    def __init__(self, api: Api) -> None:
        self.api = api

    def comment(self, text: str, indent: int) -> str:
        lines = wrapped(text.replace("*/", "*\\/"), WIDTH - indent - 7)
        if not text:
            return ""
        if len(lines) == 1:
            return f"{' ' * indent}/** {lines[0]} */\n"
        return textwrap.indent(
            "/**\n" + "".join(f" * {line}".rstrip() + "\n" for line in lines) + " */\n", " " * indent
        )

    def forms(self, schema: Json, module: str = "") -> list[str]:
        forms = []
        for form in alternatives(schema):
            if "const" in form:
                forms.append(json.dumps(form["const"]))
            elif "$ref" in form:
                forms.append(module + referred_name(form))
            elif form["type"] == "array":
                item = self.type_of(form["items"], module)
                forms.append(f"({item})[]" if "|" in item else f"{item}[]")
            elif is_record(form):
                forms.append("{ " + "; ".join(map(self.declaration, fields_of(form))) + " }")
            elif form["type"] == "object":
                forms.append(f"Record<string, {self.type_of(form['additionalProperties'], module)}>")
            else:
                forms.append(self.SCALARS[form["type"]])
        return forms

    def type_of(self, schema: Json, module: str = "") -> str:
        return " | ".join(self.forms(schema, module))

    def declaration(self, field: Field) -> str:
        return f"{field.name}{'' if field.is_required else '?'}: {self.type_of(field.schema)}"

    def interface(self, name: str, fields: list[Field]) -> str:
        if not fields:
            return f"export type {name} = Record<string, never>;\n"
        body = "".join(f"{self.comment(field.description, 2)}  {self.declaration(field)};\n" for field in fields)
        return f"export interface {name} {{\n{body}}}\n"

    def union(self, name: str, forms: list[str]) -> str:
        line = f"export type {name} = {' | '.join(forms)};\n"
        if len(line) <= WIDTH:
            return line
        return f"export type {name} =" + "".join(f"\n  | {form}" for form in forms) + ";\n"

    def types(self) -> str:
        parts = [f"// {MARK}\n"]
        for name, schema in self.api.schemas.items():
            comment = self.comment(schema["description"], 0)
            if is_record(schema):
                parts.append(comment + self.interface(name, fields_of(schema)))
            else:
                parts.append(comment + self.union(name, self.forms(schema)))
        for methods in [self.api.without_subject, *self.api.subjects.values()]:
            for method in methods:
                if method.parameters:
                    parts.append(self.interface(f"{pascal(method.name)}Params", method.parameters))
        notifications = [f'{{ method: "{name}"; params: {params} }}' for name, params in self.api.notifications.items()]
        parts.append(self.union("Notification", notifications))
        codes = "".join(f"  {name}: {error['code']},\n" for name, error in self.api.errors.items())
        parts.append(f"export const ERROR_CODES = {{\n{codes}}} as const;\n")
        parts.append("export type ErrorName = keyof typeof ERROR_CODES;\n")
        return "\n".join(parts)

    def method(self, method: Method) -> str:
        declared = []
        arguments = [f'"{method.name}"', "{}"]
        if method.parameters:
            default = "" if any(parameter.is_required for parameter in method.parameters) else " = {}"
            declared.append(f"params: types.{pascal(method.name)}Params{default}")
            arguments[1] = "params"
        if not method.is_repeat_safe:
            declared.append("options?: CallOptions")
            arguments.append("options")
        reply = f"Promise<{self.type_of(method.reply, 'types.')}>"
        text = f"\n{self.comment(method.description, 2)}  {camel(method.verb)}({', '.join(declared)}): {reply} {{\n"
        text += f"    return this.#call({', '.join(arguments)}) as {reply};\n  }}\n"
        if method.item:
            items = f"AsyncGenerator<{self.type_of(method.item, 'types.')}>"
            text += "\n" + self.comment(f"Gives the items of every page of `{camel(method.verb)}`.", 2)
            text += f"  {camel(method.verb)}All({declared[0]}): {items} {{\n"
            text += f'    return allItems(this.#call, "{method.name}", params);\n  }}\n'
        return text

    def methods_class(self, name: str, methods: list[Method], subjects: list[str]) -> str:
        text = f"\nexport class {name} {{\n  readonly #call: Call;\n"
        text += "".join(f"  readonly {camel(subject)}: {pascal(subject)}Methods;\n" for subject in subjects)
        text += "\n  constructor(call: Call) {\n    this.#call = call;\n"
        text += "".join(f"    this.{camel(subject)} = new {pascal(subject)}Methods(call);\n" for subject in subjects)
        return text + "  }\n" + "".join(map(self.method, methods)) + "}\n"

    def methods(self) -> str:
        text = f"// {MARK}\n\n"
        text += 'import { allItems, type Call, type CallOptions } from "./paging.js";\n'
        text += 'import type * as types from "./types.js";\n'
        for subject, methods in self.api.subjects.items():
            text += self.methods_class(f"{pascal(subject)}Methods", methods, [])
        return text + self.methods_class("Methods", self.api.without_subject, list(self.api.subjects))


def formatted(python: str) -> str:
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(SDK / "python/ws_sdk/types.py")]
    return subprocess.check_output(command, input=python, encoding="utf-8")


def main() -> None:
    api = Api(json.loads((SDK / "../api/openrpc.json").read_text(encoding="utf-8")))
    files = {
        "python/ws_sdk/types.py": formatted(Python(api).types()),
        "python/ws_sdk/methods.py": formatted(Python(api).methods()),
        "typescript/src/types.ts": TypeScript(api).types(),
        "typescript/src/methods.ts": TypeScript(api).methods(),
    }
    for name, text in files.items():
        if "--check" not in sys.argv:
            (SDK / name).write_text(text, encoding="utf-8")
        elif (SDK / name).read_text(encoding="utf-8") != text:
            sys.exit(f"mux/sdk/{name} is out of date. Run scripts/references.")


if __name__ == "__main__":
    main()

"""The C# binding's P/Invoke declarations, its enums, and the properties of its options."""

from html import escape

from tools.generator.header import SCALARS, Api, Function, Variable
from tools.generator.options import Option
from tools.generator.text import (
    FROM_HEADER,
    FROM_OPTIONS,
    capital,
    pascal,
    quoted,
    wrap,
)

DECLARATIONS = """\
// {notice}
using System.Runtime.InteropServices;

[assembly: System.Runtime.CompilerServices.DisableRuntimeMarshalling]

namespace Glyd.Interop;

/// <summary>The functions of glyd.h. Pass an error that one returns to <see cref="Calls.Check"/>.</summary>
internal static unsafe partial class Native
{{
{numbers}{functions}}}
"""

IMPORT = """
    [LibraryImport("libglyd", StringMarshallingCustomType = typeof(TextMarshaller))]
    public static partial {result} {name}({inputs});
"""

RECORD = """
public sealed partial record {name}
{{
{properties}    internal void WriteTo(Interop.OptionsHandle options)
    {{
{statements}    }}
}}
"""

# These are copied as soon as they are received, so they need no SafeHandle.
BARE_HANDLES = {"glyd_error", "glyd_facts", "glyd_piece"}


def raw_type(variable: Variable) -> str:
    """The type of a result, or of a callback's parameter. Neither is marshalled."""
    if variable.stars and (variable.type == "void" or variable.type not in SCALARS):
        return "nint"
    return SCALARS[variable.type][1] + "*" * variable.stars


def parameter_type(api: Api, function: Function, index: int) -> str:
    variable, *following = function.parameters[index:]
    for callback in api.callbacks:
        if variable.type == callback.name:
            types = map(raw_type, [*callback.parameters, callback.result])
            return f"delegate* unmanaged[Cdecl]<{', '.join(types)}>"
    if variable.type in api.handles:
        bare = variable.type in BARE_HANDLES or function.name.endswith("_free")
        handle = pascal(variable.type.removeprefix("glyd_")) + "Handle"
        return "out " * (variable.stars - 1) + ("nint" if bare else handle)
    if not variable.stars or variable.type == "void" or variable.const_pointers:
        return raw_type(variable)
    scalar = SCALARS[variable.type][1]
    if variable.stars == 2:
        return f"out {scalar}*"
    if not variable.const:
        is_array = variable.name == "out" or variable.name.endswith("_counts")
        return f"Span<{scalar}>" if is_array else f"out {scalar}"
    has_length = following and following[0].name == "length"
    return (
        "string" if scalar == "byte" and not has_length else f"ReadOnlySpan<{scalar}>"
    )


def declaration(api: Api, function: Function) -> str:
    inputs = ", ".join(
        f"{parameter_type(api, function, index)} {'items' if each.name == 'out' else each.name}"
        for index, each in enumerate(function.parameters)
    )
    return IMPORT.format(
        result=raw_type(function.result), name=function.name, inputs=inputs
    )


def declarations(api: Api) -> str:
    return DECLARATIONS.format(
        notice=FROM_HEADER,
        numbers="".join(
            f"    public const long {c.name} = {c.value};\n" for c in api.numbers
        ),
        functions="".join(declaration(api, function) for function in api.functions),
    )


def summary(doc: str, indent: str = "") -> str:
    return wrap(
        f"<summary>{escape(quoted(doc), quote=False)}</summary>", f"{indent}/// "
    )


def enum(heading: str, doc: str, members: list[tuple[str, int, str]]) -> str:
    lines = "\n".join(
        f"{summary(meaning, '    ')}    {name} = {value},\n"
        for name, value, meaning in members
    )
    return f"\n{summary(doc)}{heading}\n{{\n{lines}}}\n"


def constants(api: Api) -> str:
    text = f"// {FROM_HEADER}\nnamespace Glyd;\n"
    for family in api.families:
        heading = f"public enum {family.csharp}"
        if not family.csharp:
            heading = f"internal enum Native{pascal(family.prefix)}"
        text += enum(
            heading, family.doc, [(c.name, c.value, c.doc) for c in family.constants]
        )
    return text


def record(name: str, options: list[Option]) -> str:
    properties = statements = ""
    for option in options:
        member = value = option.csharp_name or pascal(option.key)
        kind, setter = option.types.csharp, capital(option.types.setter)
        if option.choices:
            arms = "".join(
                f'Glyd.{kind}.{c.name} => "{c.value}", ' for c in option.choices
            )
            value = f"{member} switch {{ {arms}_ => {member}?.ToString() }}"
        properties += summary(option.description(), "    ")
        properties += f"    public {kind}? {member} {{ get; init; }}\n\n"
        statements += f'        options.{setter}("{option.key}", {value});\n'
    return RECORD.format(name=name, properties=properties, statements=statements)


def builders(options: list[Option]) -> str:
    text = f"// {FROM_OPTIONS}\nnamespace Glyd;\n"
    for option in options:
        if option.choices:
            members = [(c.name, n, c.doc) for n, c in enumerate(option.choices)]
            text += enum(f"public enum {pascal(option.key)}", option.doc, members)
    text += record("LoadOptions", [o for o in options if o.is_for_loading])
    return text + record("CallOptions", [o for o in options if not o.is_for_loading])

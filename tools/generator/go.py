"""The Go package's constants and its With functions. cgo reads the declarations itself."""

from tools.generator.header import Api, Family
from tools.generator.options import Option
from tools.generator.text import FROM_HEADER, FROM_OPTIONS, pascal, quoted, wrap

# How the constants of a family begin, where that is not simply the header's prefix.
PREFIXES = {"CPU": "CPU", "ERROR": "Err"}


def opening(notice: str) -> str:
    """Go's tools know a generated file by these words."""
    return f"// {notice.replace('Generated', 'Code generated')}\n\npackage glyd\n"


def enum(name: str, base: str, doc: str, members: list[tuple[str, str, str]]) -> str:
    lines = "".join(
        wrap(quoted(meaning), "\t// ") + f"\t{member} {name} = {value}\n"
        for member, value, meaning in members
    )
    comment = wrap(quoted(f"{name} is {doc[0].lower()}{doc[1:]}"), "// ")
    return f"\n{comment}type {name} {base}\n\n// The values of [{name}].\nconst (\n{lines})\n"


def family_enum(family: Family) -> str:
    prefix = PREFIXES.get(family.prefix, pascal(family.prefix))
    members = [
        (prefix + each.name.replace("Gpu", "GPU"), f"C.{each.macro}", each.doc)
        for each in family.constants
        if each.macro != "GLYD_OK"  # which is a nil error
    ]
    return enum(family.go, "int32", family.doc, members)


def constants(api: Api) -> str:
    enums = "".join(family_enum(family) for family in api.families if family.go)
    return f'{opening(FROM_HEADER)}\n// #include <glyd.h>\nimport "C"\n{enums}'


def builder(option: Option) -> str:
    text, value, name = "", "value", option.go_name or pascal(option.key)
    kind, setter = option.types.go, option.types.setter
    if option.choices:
        members = [
            (kind + (each.go or each.name), f'"{each.value}"', each.doc)
            for each in option.choices
        ]
        text, value = enum(kind, "string", option.doc, members), "string(value)"
    verb = "adds to" if option.type == "list" else "sets"
    doc = f"With{name} {verb} the option `{option.key}`. {option.description()}"
    result = "LoadOption" if option.is_for_loading else "Option"
    text += f"\n{wrap(quoted(doc), '// ')}func With{name}(value {kind}) {result} {{\n"
    return text + f'\treturn {setter}("{option.key}", {value})\n}}\n'


def builders(options: list[Option]) -> str:
    return opening(FROM_OPTIONS) + "".join(map(builder, options))

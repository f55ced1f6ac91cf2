"""The crate glyd-sys, and the enums and builder methods of the crate glyd."""

from tools.generator.header import SCALARS, Api, Family, Function, Variable
from tools.generator.options import Option
from tools.generator.text import FROM_HEADER, FROM_OPTIONS, pascal, wrap

DECLARATIONS = """\
// {notice}

//! The declarations of `glyd.h`, which documents them. The `glyd` crate is the safe interface.

#![no_std]
#![allow(non_camel_case_types)]

use core::ffi::{{c_char, c_void}};
use core::marker::{{PhantomData, PhantomPinned}};

#[repr(C)]
struct Opaque([u8; 0], PhantomData<(*mut u8, PhantomPinned)>);

{handles}
{constants}
{callbacks}
#[rustfmt::skip]
extern "C" {{
{functions}}}
"""

FAMILY = """
{doc}///
/// Match values that you do not know with `_`. `i32::from` tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum {name} {{
{variants}    // A value from a later library. Do not match it, since a later crate gives it a name.
    #[doc(hidden)]
    #[non_exhaustive]
    Other(i32),
}}

impl From<i32> for {name} {{
    fn from(value: i32) -> Self {{
        match value {{
{from_number}            other => Self::Other(other),
        }}
    }}
}}

impl From<{name}> for i32 {{
    fn from(value: {name}) -> Self {{
        match value {{
{to_number}            {name}::Other(other) => other,
        }}
    }}
}}
"""

CHOICE = """
{doc}#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum {name} {{
{variants}}}

impl {name} {{
    fn name(self) -> &'static str {{
        match self {{
{arms}        }}
    }}
}}
"""

METHOD = """\
{doc}    pub fn {key}(self, value: {kind}) -> Self {{
        self.with(Setting::{setting}("{key}", {value}))
    }}
"""

# How a method's parameter becomes a Setting's value, where that is not `value.into()`.
CONVERSIONS = {
    **dict.fromkeys(["count", "bytes"], "count(value)"),
    **dict.fromkeys(["int", "float"], "value"),
    "path": "value.as_ref().into()",
}

# Rust says these with Ok(()) and None.
LEFT_OUT = {"GLYD_OK", "GLYD_FINISH_NONE"}


def type_of(variable: Variable) -> str:
    innermost = "*const " if variable.const else "*mut "
    outer = "*const " if variable.const_pointers else "*mut "
    pointers = outer * (variable.stars - 1) + innermost if variable.stars else ""
    return pointers + SCALARS.get(variable.type, [variable.type])[0]


def signature(function: Function) -> str:
    inputs = ", ".join(
        f"{'r#type' if each.name == 'type' else each.name}: {type_of(each)}"
        for each in function.parameters
    )
    result = type_of(function.result)
    return f"({inputs})" + ("" if result == "c_void" else f" -> {result}")


def declarations(api: Api) -> str:
    numbers = [(each, "i64") for each in api.numbers]
    numbers += [(each, "i32") for family in api.families for each in family.constants]
    return DECLARATIONS.format(
        notice=FROM_HEADER,
        handles="".join(f"#[repr(C)]\npub struct {h}(Opaque);\n" for h in api.handles),
        constants="".join(
            f"pub const {c.macro}: {t} = {c.value};\n" for c, t in numbers
        ),
        callbacks="".join(
            f'#[rustfmt::skip]\npub type {f.name} = Option<unsafe extern "C" fn{signature(f)}>;\n'
            for f in api.callbacks
        ),
        functions="".join(
            f"    pub fn {f.name}{signature(f)};\n" for f in api.functions
        ),
    )


def variant(name: str, doc: str) -> str:
    return f"{wrap(doc, '    /// ')}    {name},\n"


def family_enum(family: Family) -> str:
    name, indent = family.rust, " " * 12
    members = [each for each in family.constants if each.macro not in LEFT_OUT]
    return FAMILY.format(
        name=name,
        doc=wrap(family.doc, "/// "),
        variants="".join(variant(c.name, c.doc) for c in members),
        from_number="".join(
            f"{indent}sys::{c.macro} => Self::{c.name},\n" for c in members
        ),
        to_number="".join(
            f"{indent}{name}::{c.name} => sys::{c.macro},\n" for c in members
        ),
    )


def constants(api: Api) -> str:
    enums = "".join(family_enum(family) for family in api.families if family.rust)
    return f"// {FROM_HEADER}\n\nuse glyd_sys as sys;\n{enums}"


def choice_enum(option: Option) -> str:
    return CHOICE.format(
        name=pascal(option.key),
        doc=wrap(option.doc, "/// "),
        variants="".join(variant(c.name, c.doc) for c in option.choices),
        arms="".join(
            f'{"":12}Self::{c.name} => "{c.value}",\n' for c in option.choices
        ),
    )


def method(option: Option) -> str:
    kind, setting = option.rust_type or option.types.rust, option.types.abi.title()
    value = CONVERSIONS.get(option.type, "value.into()")
    if option.choices or (option.rust_type and option.type == "text"):
        kind, value = f"crate::{kind}", "value.name().into()"
    adds = " Each call adds one entry." if option.type == "list" else ""
    doc = wrap(option.description() + adds, "    /// ")
    return METHOD.format(
        doc=doc, key=option.key, kind=kind, setting=setting, value=value
    )


def builders(options: list[Option]) -> str:
    text = f"// {FROM_OPTIONS}\n\nuse std::path::Path;\n\n"
    text += "use crate::settings::{count, Setting};\n"
    text += "".join(choice_enum(option) for option in options if option.choices)
    for name, loading in (("LoadOptions", True), ("Options", False)):
        methods = "\n".join(method(o) for o in options if o.is_for_loading == loading)
        text += f"\n#[rustfmt::skip]\nimpl crate::{name} {{\n{methods}}}\n"
    return text

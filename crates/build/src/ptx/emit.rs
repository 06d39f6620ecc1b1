//! Writes items back as PTX.

use std::collections::HashMap;

use super::{Item, Kind, markers, parse};
use crate::error::Result;

/// Names that are local to a function, but that the compiler numbers across the module.
const NUMBERED_LOCALS: &[(&str, &str)] = &[
    ("$L__BB", "$L"),
    ("$L_brx_", "$table"),
    ("__local_depot", "$depot"),
    ("prototype_", "$prototype"),
];

/// All the items, in their order and under their names.
pub(super) fn whole(mut out: String, items: &[&Item]) -> Result<String> {
    for item in items {
        write_item(&mut out, item, &mut |out, name| out.push_str(name))?;
    }
    Ok(out)
}

/// Kernels and what they reach, given with each variable after those that it names.
///
/// Private names hold hashes and counters that depend on the rest of the crate. They are numbered afresh, so that
/// a kernel's text, and with it the driver's cache, changes only when its code does.
pub(super) fn standalone(mut out: String, items: &[&Item]) -> Result<String> {
    let is_private = |item: &Item| {
        item.name.starts_with(markers::STATIC_SHARED)
            || !(item.kind == Kind::Kernel
                || item.is_extern()
                || item.head.starts_with(".visible")
                || item.name.starts_with(markers::PREFIX))
    };
    let private = items.iter().filter(|item| is_private(item));
    let symbols: HashMap<&str, usize> =
        private.enumerate().map(|(number, item)| (&*item.name, number)).collect();

    for function in items.iter().filter(|item| item.kind == Kind::Function) {
        write_text(&mut out, &function.head, function, &mut renamer(function, &symbols))?;
        out.push_str(";\n");
    }
    for kind in [Kind::Prototype, Kind::Variable, Kind::Function, Kind::Kernel] {
        for item in items.iter().filter(|item| item.kind == kind) {
            write_item(&mut out, item, &mut renamer(item, &symbols))?;
        }
    }
    Ok(out)
}

/// Writes each name of `item` in its new form.
fn renamer<'a>(item: &'a Item, symbols: &HashMap<&str, usize>) -> impl FnMut(&mut String, &'a str) {
    let mut locals = HashMap::new();
    move |out, name| {
        if let Some(number) = symbols.get(name) {
            out.push_str(&format!("$s{number}"));
        } else if let Some(number) =
            name.strip_prefix(&item.name).and_then(|rest| rest.strip_prefix("_param_"))
        {
            out.push_str("$p");
            out.push_str(number);
        } else if let Some((_, stem)) =
            NUMBERED_LOCALS.iter().find(|(prefix, _)| is_numbered(name, prefix))
            && name != item.name
        {
            let next = locals.len();
            out.push_str(&format!("{stem}{}", locals.entry(name).or_insert(next)));
        } else {
            out.push_str(name);
        }
    }
}

fn is_numbered(name: &str, prefix: &str) -> bool {
    name.strip_prefix(prefix)
        .is_some_and(|number| number.bytes().all(|c| c.is_ascii_digit() || c == b'_'))
}

fn write_item<'a>(
    out: &mut String,
    item: &'a Item,
    rename: &mut impl FnMut(&mut String, &'a str),
) -> Result<()> {
    let start = out.len();
    write_text(out, &item.head, item, rename)?;
    if item.kind == Kind::Kernel {
        // A tensor map that is read in place needs 64 bytes of alignment, and rustc stops at 16.
        if item.body.contains(markers::PARAMETER) {
            let head = out.split_off(start);
            out.push_str(&head.replace(".param .align 16 ", ".param .align 64 "));
        }
        if !out.ends_with('\n') {
            out.push('\n');
        }
        out.push_str(&item.bounds.to_string());
    }
    write_text(out, &item.body, item, rename)
}

/// Copies `text`, a part of `item`, with its parameter markers resolved and each name written by `rename`.
fn write_text<'a>(
    out: &mut String,
    text: &'a str,
    item: &'a Item,
    rename: &mut impl FnMut(&mut String, &'a str),
) -> Result<()> {
    let mut copied = 0;
    for (at, name) in parse::names(text) {
        out.push_str(&text[copied..at]);
        copied = at + name.len();
        rename(
            out,
            if name.starts_with(markers::PARAMETER) {
                markers::parameter(item, name)?
            } else {
                name
            },
        );
    }
    out.push_str(&text[copied..]);
    Ok(())
}

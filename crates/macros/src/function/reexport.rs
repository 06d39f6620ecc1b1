//! Recognises `mod scale; pub use scale::scale;` around a kernel `scale`.
//!
//! A kernel's name is a function and a type, and `use` imports both, so there the type would clash
//! with the module. Only a private type is left behind, and no visibility hides it from the parent
//! alone. So the type is made private just where this import is found, which takes reading the
//! source: a macro is shown nothing but its item.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::Ident;
use quote::ToTokens;
use syn::{Item, ItemFn, UseTree};

use crate::hash;

/// Whether the function's module has its name, and the parent of that imports it.
pub fn clashes_with_its_module(function: &ItemFn) -> bool {
    let name = &function.sig.ident;
    let Some(file) = name.span().unwrap().local_file() else { return false };
    let signature = |function: &ItemFn| hash::of_tokens(function.sig.to_token_stream());
    let is_it = |item: &Item| matches!(item, Item::Fn(it) if signature(it) == signature(function));
    let inline = |content: Option<&[Item]>| content.is_some_and(|items| items.iter().any(is_it));
    file_clashes(&file, name, &inline)
        || parents_of(&file, name).iter().any(|file| file_clashes(file, name, &|it| it.is_none()))
}

/// The files that may declare `file` as the module `name`.
fn parents_of(file: &Path, name: &Ident) -> Vec<PathBuf> {
    let module =
        if file.ends_with("mod.rs") { file.with_file_name("") } else { file.with_extension("") };
    let is_named = module.file_name().is_some_and(|stem| name == &stem.to_string_lossy());
    let Some(folder) = module.parent().filter(|_| is_named) else { return Vec::new() };
    let beside = fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
    let sources = beside.map(|entry| entry.path()).chain([folder.with_extension("rs")]);
    sources.filter(|path| path.extension().is_some_and(|it| it == "rs")).collect()
}

/// Says whether a module holds the function, given its items if it is inline.
type Holds<'a> = &'a dyn Fn(Option<&[Item]>) -> bool;

fn file_clashes(file: &Path, name: &Ident, holds: Holds<'_>) -> bool {
    let text = fs::read_to_string(file).unwrap_or_default();
    text.contains(&format!("mod {name}"))
        && syn::parse_file(&text).is_ok_and(|file| items_clash(&file.items, name, holds))
}

fn items_clash(items: &[Item], name: &Ident, holds: Holds<'_>) -> bool {
    let is_imported =
        || items.iter().any(|item| matches!(item, Item::Use(it) if imports(&it.tree, None, name)));
    items.iter().any(|item| {
        let Item::Mod(module) = item else { return false };
        let content = module.content.as_ref().map(|(_, items)| &items[..]);
        (module.ident == *name && holds(content) && is_imported())
            || content.is_some_and(|items| items_clash(items, name, holds))
    })
}

/// Whether a path in `tree`, which follows the segment `last`, ends in `name::name`.
fn imports(tree: &UseTree, last: Option<&Ident>, name: &Ident) -> bool {
    match tree {
        UseTree::Path(path) => imports(&path.tree, Some(&path.ident), name),
        UseTree::Group(group) => group.items.iter().any(|tree| imports(tree, last, name)),
        UseTree::Name(leaf) => leaf.ident == *name && last == Some(name),
        UseTree::Rename(_) | UseTree::Glob(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use quote::format_ident;

    fn clashes(source: &str) -> bool {
        let items = syn::parse_file(source).unwrap().items;
        super::items_clash(&items, &format_ident!("scale"), &|content| content.is_none())
    }

    #[test]
    fn only_an_import_beside_the_module_clashes() {
        for source in [
            "mod scale; pub use scale::scale;",
            "use crate::{scale::{Factor, scale}, other}; pub mod scale;",
            "mod outer { mod scale; pub(crate) use self::scale::scale; }",
        ] {
            assert!(clashes(source), "{source}");
        }
        for source in [
            "pub mod scale;",
            "use kernels::scale::scale;",
            "mod scale; pub use scale::*;",
            "mod scale; pub use scale::scale as by_factor;",
            "mod scale; mod user { use super::scale::scale; }",
            "mod scale; fn main() { use scale::scale; }",
        ] {
            assert!(!clashes(source), "{source}");
        }
    }
}

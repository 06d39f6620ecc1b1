//! A crate's public interface as lines of text, which stay the same when its private layout changes.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;
use public_api::tokens::Token;
use public_api::{Builder, PublicItem};

/// Traits that a program cannot name on stable Rust, or has no reason to.
const UNPROMISED_TRAITS: [&str; 4] = ["Drop", "Freeze", "StructuralPartialEq", "UnsafeUnpin"];

/// A line for each promise in a file of rustdoc's JSON.
pub fn read(json: &Path) -> Result<BTreeSet<String>> {
    let api = Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    let impls: HashMap<_, _> =
        api.items().filter(|item| is_impl(item)).map(|item| (item.id(), item)).collect();
    let line = |item: &PublicItem| match item.parent_id().and_then(|parent| impls.get(&parent)) {
        // The trait already lists its methods and constants.
        Some(parent) if is_trait_impl(parent) && !has(item, &Token::Kind("type".into())) => None,
        // The bounds of its `impl` are part of a method's signature.
        Some(parent) => Some(format!("{} {{ {} }}", text(parent, false), text(item, false))),
        None if is_impl(item) => is_promised(item).then(|| text(item, false)),
        None => Some(text(item, true)),
    };
    Ok(api.items().filter_map(line).collect())
}

fn has(item: &PublicItem, token: &Token) -> bool {
    item.tokens().any(|own| own == token)
}

fn is_impl(item: &PublicItem) -> bool {
    let text = item.to_string();
    text.strip_prefix("unsafe ").unwrap_or(&text).starts_with("impl")
}

fn is_trait_impl(item: &PublicItem) -> bool {
    item.to_string().contains(" for ")
}

fn is_promised(item: &PublicItem) -> bool {
    let text = text(item, false);
    // To lack an automatic trait is no promise.
    is_trait_impl(item)
        && !text.contains(" !")
        && !UNPROMISED_TRAITS.iter().any(|name| text.contains(&format!(" core::{name} for ")))
}

/// The item's declaration. It names other items by crate and name alone, because rustdoc gives the module that
/// defines them, which may be private. With `own_path`, the first path is the item's public one, and stays whole.
fn text(item: &PublicItem, mut own_path: bool) -> String {
    let tokens: Vec<_> = item.tokens().collect();
    let mut text = String::new();
    let mut rest = &tokens[..];
    while let [token, after @ ..] = rest {
        rest = after;
        match (token.text(), after) {
            ("::", [Token::Identifier(_), next, ..]) if !own_path && next.text() == "::" => {
                rest = &after[1..];
            }
            (word, _) => {
                own_path &=
                    !(text.contains("::") && matches!(token, Token::Symbol(_)) && word != "::");
                text.push_str(word);
            }
        }
    }
    text
}

//! Cuts PTX into its top-level declarations.

use std::mem;

use super::markers::Bounds;
use super::{Item, Kind, Target, remainder};
use crate::error::{CudaBuilderError, Result};

/// The PTX version and the declarations of a module.
pub(super) fn module(text: &str) -> Result<(String, Vec<Item>)> {
    let (mut version, mut target) = ("", "");
    let mut items = Vec::new();
    let mut pending = Pending::default();
    let mut in_assembly = false;
    let text = without_block_comments(text);
    for line in text.lines() {
        let (code, comment) = line.split_once("//").unwrap_or((line, ""));
        if let Some(bounds) = Bounds::from_comment(comment)? {
            pending.bounds = bounds;
        }
        match comment.trim_ascii() {
            "begin inline asm" => in_assembly = true,
            "end inline asm" => in_assembly = false,
            _ if in_assembly => {}
            _ => {
                pending.quotients.extend(remainder::quotient(code.trim_ascii()).map(str::to_owned))
            }
        }
        match code.trim_ascii().split_once(' ') {
            Some((".version", operand)) => version = operand,
            Some((".target", operand)) => target = operand,
            Some((".address_size", _)) => {}
            _ => pending.push_line(code.trim_ascii(), &mut items)?,
        }
    }
    if !pending.text.is_empty() {
        return Err(malformed("ends inside a declaration", &pending.text));
    }
    // rustc falls back to a default silently if the flags do not reach it, and the barriers would then be unsafe.
    if target != Target::BASE.to_string() {
        return Err(malformed(
            "is for the wrong target, so the builder's flags were overridden",
            target,
        ));
    }
    Ok((version.to_owned(), items))
}

/// The declaration that is being read.
#[derive(Default)]
struct Pending {
    text: String,
    /// Where its body or initialiser starts.
    body_start: Option<usize>,
    depth: usize,
    bounds: Bounds,
    quotients: Vec<String>,
}

impl Pending {
    /// Adds a line, with each run of blanks as one space, and moves what it completes to `items`.
    fn push_line(&mut self, code: &str, items: &mut Vec<Item>) -> Result<()> {
        for c in code.chars() {
            match c {
                ' ' | '\t' => {
                    if !self.text.is_empty() && !self.text.ends_with([' ', ',']) {
                        self.text.push(' ');
                    }
                    continue;
                }
                '{' | '=' | ';' if self.body_start.is_none() => {
                    self.body_start = Some(self.text.len())
                }
                _ => {}
            }
            self.text.push(c);
            match c {
                '{' => self.depth += 1,
                '}' => {
                    self.depth = self
                        .depth
                        .checked_sub(1)
                        .ok_or_else(|| malformed("has a stray brace", &self.text))?
                }
                _ => {}
            }
            let ends_code = c == '}'
                && self.body_start.is_some_and(|start| self.text[start..].starts_with('{'));
            if self.depth == 0 && (c == ';' || ends_code) {
                items.push(mem::take(self).finish()?);
            }
        }
        if !code.is_empty() && !self.text.is_empty() {
            self.text.push('\n');
        }
        Ok(())
    }

    fn finish(self) -> Result<Item> {
        let mut head = self.text;
        let mut body = head.split_off(self.body_start.unwrap_or(0));
        body.push('\n');
        let has = |directive| head.split([' ', '\n', '(']).any(|word| word == directive);
        let kind = match (has(".entry"), has(".func"), body.starts_with('{')) {
            (true, _, true) => Kind::Kernel,
            (_, true, true) => Kind::Function,
            (false, false, _) => Kind::Variable,
            _ => Kind::Prototype,
        };
        // What a function returns is declared in parentheses before its name.
        let outside_parentheses =
            |&(at, _): &(usize, &str)| head[..at].rfind('(') <= head[..at].rfind(')');
        let (_, name) = names(&head)
            .find(outside_parentheses)
            .ok_or_else(|| malformed("has a nameless declaration", &head))?;
        Ok(Item {
            kind,
            name: name.to_owned(),
            head,
            body,
            bounds: self.bounds,
            quotients: self.quotients,
        })
    }
}

/// The words of `text` that can name a symbol, with their offsets: not registers, numbers, directives or dotted opcodes.
pub(super) fn names(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let bytes = text.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        while at < bytes.len() {
            let start = at;
            let mut plain = !bytes[at].is_ascii_digit();
            while at < bytes.len() {
                match bytes[at] {
                    b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' => {}
                    b'.' | b'%' => plain = false,
                    _ => break,
                }
                at += 1;
            }
            if at == start {
                at += 1;
            } else if plain {
                return Some((start, &text[start..at]));
            }
        }
        None
    })
}

/// Only inline assembly has such comments.
fn without_block_comments(mut text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    while let Some((before, after)) = text.split_once("/*") {
        out.push_str(before);
        let in_line_comment = out.rsplit('\n').next().is_some_and(|line| line.contains("//"));
        out.push(' ');
        text = if in_line_comment {
            after
        } else {
            after.split_once("*/").map_or("", |(_, rest)| rest)
        };
    }
    out + text
}

fn malformed(problem: &str, near: &str) -> CudaBuilderError {
    let near = near.lines().next().unwrap_or_default();
    CudaBuilderError::Invalid(format!("the compiler's PTX {problem}: `{near}`"))
}

//! How much stack a kernel needs, where the driver cannot tell.
//!
//! The driver sizes the stack of direct calls with no cycle. Any other kernel gets the context's limit, which is
//! 1 KiB unless the runtime raises it. Only the driver's compiler knows a frame's size, so what is found here is a
//! range, within which the runtime chooses by the card's memory.

use std::collections::HashMap;
use std::fmt;

use super::{Item, Kind, parse};

/// For a return address, alignment and the compiler's own temporaries.
const FRAME_OVERHEAD: u64 = 128;

/// `core::fmt` calls itself through pointers, but not deeply. Formatting a float takes about half of this.
const FORMATTING: u64 = 8 << 10;

/// Bytes for each thread. It displays as the comment that the runtime reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Stack {
    /// The variables of the deepest chain of calls, with no recursion.
    least: u64,
    /// The same if every register is spilled; [`u64::MAX`] if there is recursion.
    most: u64,
}

impl Stack {
    pub(super) fn exactly(bytes: u64) -> Self {
        Self { least: bytes, most: bytes }
    }

    pub(super) fn max(self, other: Self) -> Self {
        Self { least: self.least.max(other.least), most: self.most.max(other.most) }
    }

    /// The stack of `kernel`, which reaches `items`; `None` if the driver can size it.
    pub(super) fn of(kernel: &Item, items: &[&Item]) -> Option<Self> {
        let functions: HashMap<&str, &Item> = items
            .iter()
            .filter(|it| it.kind == Kind::Function)
            .map(|&it| (&*it.name, it))
            .collect();
        if functions.is_empty() && !kernel.body.contains(PROTOTYPE) {
            return None;
        }
        let others = items.iter().flat_map(|item| statements(item).filter(|it| !is_call(it)));
        let named = others.flat_map(parse::names).filter_map(|(_, name)| functions.get(name));
        let pointed_to = named.copied().collect();
        let mut calls = Calls { functions, pointed_to, depths: HashMap::new(), opaque: false };
        let stack = calls.depth(kernel);
        calls.opaque.then_some(stack)
    }
}

impl fmt::Display for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "// cuprum.stack {} {}", self.least, self.most)
    }
}

const PROTOTYPE: &str = ".callprototype";

struct Calls<'a> {
    functions: HashMap<&'a str, &'a Item>,
    /// The functions whose addresses are taken.
    pointed_to: Vec<&'a Item>,
    /// The stack that a call of each function takes. While one is being measured, it counts as unbounded.
    depths: HashMap<&'a str, Stack>,
    /// Whether there is a cycle or a call through a pointer.
    opaque: bool,
}

impl<'a> Calls<'a> {
    fn depth(&mut self, function: &'a Item) -> Stack {
        if let Some(&known) = self.depths.get(&*function.name) {
            self.opaque |= known.most == u64::MAX;
            return known;
        }
        self.depths.insert(&function.name, Stack { least: 0, most: u64::MAX });
        let (mut callees, mut deepest) = (Vec::<&Item>::new(), Stack::default());
        for statement in statements(function) {
            if is_call(statement) {
                callees.extend(
                    parse::names(statement).filter_map(|(_, name)| self.functions.get(name)),
                );
            } else if let Some((_, signature)) = statement.split_once(PROTOTYPE) {
                self.opaque = true;
                let fitting =
                    self.pointed_to.iter().filter(|it| words(&it.head) == words(signature));
                for &callee in fitting {
                    if callee.name.contains("fmt") {
                        deepest = Stack::exactly(FORMATTING);
                    } else {
                        callees.push(callee);
                    }
                }
            }
        }
        let deepest = callees.into_iter().map(|it| self.depth(it)).fold(deepest, Stack::max);
        let variables = declared_bytes(function, ".local ") + FRAME_OVERHEAD;
        let spills = declared_bytes(function, ".reg ") + declared_bytes(function, ".param ");
        let stack = Stack {
            least: deepest.least + variables,
            most: deepest.most.saturating_add(variables + spills),
        };
        self.depths.insert(&function.name, stack);
        stack
    }
}

fn statements(item: &Item) -> impl Iterator<Item = &str> {
    item.body.split(';').map(|statement| statement.trim_start_matches(['{', '}', ' ', '\n']))
}

fn is_call(statement: &str) -> bool {
    statement.split([' ', '\n']).any(|word| word == "call" || word == "call.uni")
}

/// The number of parameters and results in a signature, which a pointer and its function agree on.
fn words(signature: &str) -> usize {
    signature.matches(".param ").count()
}

/// The bytes of the declarations in `space`, such as `.local .align 8 .b8 depot[24]` or `.reg .b64 %rd<5>`.
fn declared_bytes(function: &Item, space: &str) -> u64 {
    let bytes = |declaration: &str| {
        let bits =
            declaration.split(' ').find_map(|word| word.strip_prefix('.')?.get(1..)?.parse().ok());
        let count = declaration.split(['[', ']', '<', '>']).nth(1).and_then(|it| it.parse().ok());
        bits.unwrap_or(8u64) / 8 * count.unwrap_or(1)
    };
    statements(function).filter_map(|statement| statement.strip_prefix(space)).map(bytes).sum()
}

//! Names in nested `{ }` scopes, and the registers and local memory that they take.

use std::collections::HashMap;
use std::ops::Range;

use super::Result;
use super::program::{SCRATCH, Slot};

#[derive(Clone)]
pub enum Symbol<'a> {
    Register(Slot),
    /// A `.local` or `.param` variable, by its place in the frame.
    Local(Range<usize>),
    /// A function, a kernel's parameter or another variable, with what makes its address generic.
    Fixed {
        address: u64,
        window: u64,
    },
    /// The number of the operation that follows it.
    Label(usize),
    BranchTargets(Vec<&'a str>),
    Prototype,
}

/// Slots and bytes of a function's frame.
#[derive(Clone, Copy, Default)]
pub struct Room {
    pub slots: usize,
    pub bytes: usize,
}

/// Siblings use the same room, which keeps the frame of a kernel with many pasted bodies small.
#[derive(Default)]
struct Scope<'a> {
    symbols: HashMap<&'a str, Symbol<'a>>,
    /// The prefix and the slots of each declaration such as `%r<8>`.
    ranges: Vec<(&'a str, Range<Slot>)>,
    /// Branches by number, with their labels. One may lie further on, and hide an outer one.
    branches: Vec<(usize, &'a str)>,
    /// Where its own declarations end, and where those of any scope within it do.
    end: Room,
    peak: Room,
}

pub struct Scopes<'a>(Vec<Scope<'a>>);

impl<'a> Scope<'a> {
    fn find(&self, name: &str) -> Option<Symbol<'a>> {
        let in_range = |(prefix, slots): &(&str, Range<Slot>)| {
            let number: Slot = name.strip_prefix(prefix)?.parse().ok()?;
            (number < slots.end - slots.start).then(|| Symbol::Register(slots.start + number))
        };
        self.ranges.iter().find_map(in_range).or_else(|| self.symbols.get(name).cloned())
    }
}

impl<'a> Scopes<'a> {
    /// With only the module's scope.
    pub fn new() -> Self {
        let end = Room { slots: SCRATCH.end as usize, bytes: 0 };
        Self(vec![Scope { end, peak: end, ..Scope::default() }])
    }

    fn innermost(&mut self) -> &mut Scope<'a> {
        self.0.last_mut().expect("the module's scope is never left")
    }

    pub fn enter(&mut self) {
        let end = self.innermost().end;
        self.0.push(Scope { end, peak: end, ..Scope::default() });
    }

    /// Tells `resolve` the target of each branch to this scope's labels, and returns its room.
    pub fn leave(&mut self, mut resolve: impl FnMut(usize, usize)) -> Result<Room> {
        let Scope { symbols, branches, peak, .. } = self.0.pop().expect("a scope was entered");
        let (is_function, outer) = (self.0.len() == 1, self.innermost());
        for (branch, label) in branches {
            match symbols.get(label) {
                Some(&Symbol::Label(target)) => resolve(branch, target),
                None if !is_function => outer.branches.push((branch, label)),
                _ => return Err(format!("there is no label `{label}` in scope")),
            }
        }
        if !is_function {
            outer.peak.slots = outer.peak.slots.max(peak.slots);
            outer.peak.bytes = outer.peak.bytes.max(peak.bytes);
        }
        Ok(peak)
    }

    pub fn find(&self, name: &str) -> Option<Symbol<'a>> {
        self.0.iter().rev().find_map(|scope| scope.find(name))
    }

    pub fn declare(&mut self, name: &'a str, symbol: Symbol<'a>) -> Result {
        let scope = self.innermost();
        if scope.find(name).is_some() {
            return Err(format!("`{name}` is declared twice in one scope"));
        }
        scope.symbols.insert(name, symbol);
        Ok(())
    }

    /// Declares one register, or `count` with numbers after the name.
    pub fn declare_registers(&mut self, name: &'a str, count: Option<usize>) -> Result {
        // A loop may lead back to an earlier inner scope, so its room is not free.
        let scope = self.innermost();
        let start = scope.peak.slots as Slot;
        scope.peak.slots += count.unwrap_or(1);
        scope.end.slots = scope.peak.slots;
        match count {
            None => return self.declare(name, Symbol::Register(start)),
            Some(_) if scope.ranges.iter().any(|(prefix, _)| *prefix == name) => {
                return Err(format!("`{name}<>` is declared twice in one scope"));
            }
            Some(_) => scope.ranges.push((name, start..scope.end.slots as Slot)),
        }
        Ok(())
    }

    pub fn declare_local(
        &mut self,
        name: &'a str,
        bytes: usize,
        alignment: usize,
    ) -> Result<Range<usize>> {
        let scope = self.innermost();
        let start = scope.peak.bytes.next_multiple_of(alignment);
        (scope.end.bytes, scope.peak.bytes) = (start + bytes, start + bytes);
        self.declare(name, Symbol::Local(start..start + bytes)).map(|()| start..start + bytes)
    }

    pub fn add_branch(&mut self, branch: usize, label: &'a str) {
        self.innermost().branches.push((branch, label));
    }
}

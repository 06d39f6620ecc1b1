//! Building one function: reading operands, and adding operations.

use std::collections::HashMap;

use super::Result;
use super::program::{FRAME, Formula, Function, Op, SCRATCH, SINK, SPECIALS, Slot, Space};
use super::scopes::{Scopes, Symbol};
use super::tokens::Tokens;
use super::types::Type;

pub struct Assembler<'a> {
    pub tokens: Tokens<'a>,
    pub scopes: Scopes<'a>,
    pub function: Function,
    /// Where the statement that is being read starts.
    pub origin: usize,
    constants: HashMap<u64, Slot>,
    next_scratch: Slot,
}

impl<'a> Assembler<'a> {
    pub fn new(source: &'a str) -> Self {
        Self {
            tokens: Tokens::new(source),
            scopes: Scopes::new(),
            function: Function::default(),
            origin: 0,
            constants: HashMap::new(),
            next_scratch: SCRATCH.start,
        }
    }

    pub fn start_statement(&mut self) {
        (self.origin, self.next_scratch) = (self.tokens.offset(), SCRATCH.start);
    }

    pub fn leave_scope(&mut self) -> Result {
        let ops = &mut self.function.ops;
        let room = self.scopes.leave(|branch, target| aim(&mut ops[branch], target))?;
        (self.function.registers, self.function.local_bytes) = (room.slots, room.bytes);
        Ok(())
    }

    pub fn finish_function(&mut self) -> Result<Function> {
        self.leave_scope()?;
        self.constants.clear();
        self.function.constants.reverse();
        Ok(std::mem::take(&mut self.function))
    }

    pub fn emit(&mut self, op: Op) {
        self.function.ops.push(op);
        self.function.origins.push(self.origin);
    }

    pub fn compute(&mut self, to: Slot, sources: &[Slot], formula: Formula) {
        let from = std::array::from_fn(|i| sources.get(i).copied().unwrap_or(SINK));
        self.emit(Op::Compute { to, from, formula });
    }

    pub fn copy(&mut self, to: Slot, from: Slot) {
        self.compute(to, &[from], Box::new(|a, _, _, _| a));
    }

    /// Computes a value that lasts until the end of the statement.
    pub fn temporary(&mut self, sources: &[Slot], formula: Formula) -> Slot {
        let slot = self.next_scratch;
        assert!(SCRATCH.contains(&slot));
        self.next_scratch += 1;
        self.compute(slot, sources, formula);
        slot
    }

    /// Branches to `label` always, or when a predicate has the given value.
    pub fn branch(&mut self, condition: Option<(Slot, bool)>, label: &'a str) {
        let (predicate, when) = condition.unwrap_or_else(|| (self.constant(1), true));
        self.scopes.add_branch(self.function.ops.len(), label);
        self.emit(Op::Branch { predicate, when, target: 0 });
    }

    /// What `body` adds runs only when the predicate has the given value.
    pub fn only_if(
        &mut self,
        (predicate, value): (Slot, bool),
        body: impl FnOnce(&mut Self) -> Result,
    ) -> Result {
        let branch = self.function.ops.len();
        self.emit(Op::Branch { predicate, when: !value, target: 0 });
        body(self)?;
        let end = self.function.ops.len();
        aim(&mut self.function.ops[branch], end);
        Ok(())
    }

    pub fn constant(&mut self, value: u64) -> Slot {
        *self.constants.entry(value).or_insert_with(|| {
            self.function.constants.push(value);
            -(self.function.constants.len() as Slot)
        })
    }

    pub fn symbol(&mut self) -> Result<Symbol<'a>> {
        let name = self.tokens.name()?;
        if let Some(symbol) = self.scopes.find(name) {
            return Ok(symbol);
        }
        let side = if self.tokens.peek().starts_with('.') { self.tokens.take() } else { "" };
        let special = SPECIALS.iter().position(|known| known.strip_prefix(name) == Some(side));
        special
            .map(|slot| Symbol::Register(slot as Slot))
            .ok_or_else(|| format!("`{name}{side}` is not declared"))
    }

    /// A register to write, or `_`.
    pub fn destination(&mut self) -> Result<Slot> {
        if self.tokens.take_if("_") {
            return Ok(SINK);
        }
        match self.symbol()? {
            Symbol::Register(slot) if slot >= SCRATCH.end => Ok(slot),
            _ => Err("expected a declared register".into()),
        }
    }

    /// A destination with an optional second one, as in `p|q`.
    pub fn destinations(&mut self) -> Result<[Slot; 2]> {
        Ok([self.destination()?, if self.tokens.take_if("|") { self.destination()? } else { SINK }])
    }

    /// A register, a negated predicate, a number of this type, or the address of a variable.
    pub fn source(&mut self, of: Type) -> Result<Slot> {
        if self.tokens.take_if("!") {
            let predicate = self.source(of)?;
            return Ok(self.temporary(&[predicate], Box::new(|a, _, _, _| !a)));
        }
        if !self.tokens.at_name() {
            let value = of.encode(self.tokens.literal()?);
            return Ok(self.constant(value));
        }
        match self.symbol()? {
            Symbol::Register(slot) => Ok(slot),
            Symbol::Fixed { address, .. } => {
                let address = address.wrapping_add(self.tokens.displacement()?);
                Ok(self.constant(address))
            }
            Symbol::Local(place) => {
                let offset = self.tokens.displacement()?.wrapping_add(place.start as u64);
                Ok(self.temporary(
                    &[FRAME],
                    Box::new(move |frame, _, _, _| frame.wrapping_add(offset)),
                ))
            }
            _ => Err("a label is not a value".into()),
        }
    }

    /// A comma and a source.
    pub fn next_source(&mut self, of: Type) -> Result<Slot> {
        self.tokens.expect(",").and_then(|()| self.source(of))
    }

    pub fn next_sources(&mut self, count: usize, of: Type) -> Result<Vec<Slot>> {
        (0..count).map(|_| self.next_source(of)).collect()
    }

    /// Items with commas between them, and then `end`.
    pub fn list<T>(
        &mut self,
        end: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.tokens.take_if(end) {
            if !items.is_empty() {
                self.tokens.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// One item, or up to four in braces.
    pub fn vector(&mut self, mut item: impl FnMut(&mut Self) -> Result<Slot>) -> Result<Vec<Slot>> {
        let items =
            if self.tokens.take_if("{") { self.list("}", item)? } else { vec![item(self)?] };
        if matches!(items.len(), 1 | 2 | 4) {
            Ok(items)
        } else {
            Err(format!("a vector has {} elements", items.len()))
        }
    }

    /// The base and the offset of an address in brackets.
    pub fn address(&mut self, space: Space) -> Result<(Slot, i32)> {
        self.tokens.expect("[")?;
        let (base, start) = match self.symbol()? {
            Symbol::Register(slot) => (slot, 0),
            Symbol::Fixed { address, window } => {
                (self.constant(address + if space == Space::Generic { window } else { 0 }), 0)
            }
            Symbol::Local(place) if space == Space::Generic => {
                let generic = Box::new(|frame, _, _, _| frame + Space::Local.window());
                (self.temporary(&[FRAME], generic), place.start)
            }
            Symbol::Local(place) => (FRAME, place.start),
            _ => return Err("a label is not an address".into()),
        };
        let offset = self.tokens.displacement()?.wrapping_add(start as u64) as i64;
        self.tokens.expect("]")?;
        Ok((base, offset.try_into().map_err(|_| "an address's offset exceeds 32 bits")?))
    }
}

fn aim(branch: &mut Op, at: usize) {
    if let Op::Branch { target, .. } = branch {
        *target = at;
    }
}

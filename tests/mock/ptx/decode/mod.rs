//! From an instruction's text to operations. One with any part that is not understood is refused.

/// A [`Formula`](super::program::Formula) from a closure of one to four registers.
macro_rules! formula {
    (|$a:tt| $body:expr) => {
        formula!(|$a, _, _, _| $body)
    };
    (|$a:tt, $b:tt| $body:expr) => {
        formula!(|$a, $b, _, _| $body)
    };
    (|$a:tt, $b:tt, $c:tt| $body:expr) => {
        formula!(|$a, $b, $c, _| $body)
    };
    (|$a:tt, $b:tt, $c:tt, $d:tt| $body:expr) => {
        Box::new(move |$a: u64, $b: u64, $c: u64, $d: u64| -> u64 { $body })
            as crate::ptx::program::Formula
    };
}

mod bits;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod movement;
mod synchronize;

use super::Result;
use super::assembler::Assembler;
use super::program::{Formula, Op, Slot, Space};
use super::types::Type;

const UNKNOWN: &str = "unknown instruction";

/// The number of an instruction's sources, and its result.
type Calculation = (usize, Formula);

/// The modifiers of an instruction that nothing has taken yet.
struct Modifiers<'a>(Vec<&'a str>);

impl Modifiers<'_> {
    fn take_first<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (at, found) =
            self.0.iter().enumerate().find_map(|(i, name)| Some((i, meaning(name)?)))?;
        self.0.remove(at);
        Some(found)
    }

    fn take(&mut self, name: &str) -> bool {
        self.choose(&[(name, ())]).is_some()
    }

    fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take_first(|name| {
            choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1)
        })
    }

    /// Takes each of `names`, and says whether there was any.
    fn take_any(&mut self, names: &[&str]) -> bool {
        let before = self.0.len();
        self.0.retain(|name| !names.contains(name));
        self.0.len() < before
    }

    fn take_type(&mut self) -> Result<Type> {
        self.take_first(Type::named).ok_or_else(|| UNKNOWN.into())
    }
}

/// Reads the rest of an instruction, which runs only if the `guard` predicate has the given value.
pub fn instruction<'a>(
    code: &mut Assembler<'a>,
    name: &str,
    guard: Option<(Slot, bool)>,
) -> Result {
    let mut modifiers = Modifiers(Vec::new());
    while code.tokens.peek().starts_with('.') {
        modifiers.0.push(code.tokens.take());
    }
    match (name, guard) {
        ("bra", _) => {
            modifiers.take(".uni");
            let label = code.tokens.name()?;
            code.branch(guard, label);
        }
        (_, Some(guard)) => code.only_if(guard, |code| unguarded(code, name, &mut modifiers))?,
        (_, None) => unguarded(code, name, &mut modifiers)?,
    }
    match modifiers.0.first() {
        Some(modifier) => Err(format!("{UNKNOWN}: `{name}` with `{modifier}`")),
        None => code.tokens.expect(";"),
    }
}

fn unguarded(code: &mut Assembler<'_>, name: &str, modifiers: &mut Modifiers<'_>) -> Result {
    match name {
        "mov" => movement::mov(code, modifiers)?,
        "ld" | "ldu" => movement::load(code, modifiers)?,
        "st" => movement::store(code, modifiers)?,
        "atom" | "red" => movement::atomic(code, modifiers, name == "atom")?,
        "cvta" => movement::cvta(code, modifiers)?,
        "isspacep" if modifiers.take(".local") => movement::is_local(code)?,
        "cvt" => convert::cvt(code, modifiers)?,
        "setp" => compare::setp(code, modifiers)?,
        "set" => compare::set(code, modifiers)?,
        "call" => control::call(code, modifiers)?,
        "brx" => control::switch(code, modifiers)?,
        "ret" => {
            modifiers.take(".uni");
            code.emit(Op::Return);
        }
        "exit" => code.emit(Op::Exit),
        "trap" => code.emit(Op::Trap),
        "bar" | "barrier" => synchronize::barrier(code, modifiers, name == "bar")?,
        "shfl" | "vote" | "match" | "activemask" => synchronize::collective(code, name, modifiers)?,
        // One thread runs at a time, and one kernel, so memory is always in order.
        "membar" | "fence" | "griddepcontrol" => modifiers.0.clear(),
        "prefetch" if modifiers.take(".global") && modifiers.take(".L2") => {
            _ = code.address(Space::Global)?;
        }
        "nanosleep" => _ = code.source(modifiers.take_type()?)?,
        "addc" | "subc" | "madc" => integer::with_carry(code, name, modifiers)?,
        _ if modifiers.0.contains(&".cc") => integer::with_carry(code, name, modifiers)?,
        _ => {
            let of = modifiers.take_type()?;
            let calculation = match of.format() {
                _ if name == "selp" => {
                    Some((3, formula!(|a, b, p| if p & 1 == 1 { a } else { b })))
                }
                Some(_) => float::calculation(name, of, modifiers),
                None => integer::calculation(name, of, modifiers)
                    .or_else(|| bits::calculation(name, of, modifiers)),
            };
            calculate(code, of, calculation.ok_or(UNKNOWN)?)?;
        }
    }
    Ok(())
}

/// Reads a destination and the sources, among which numbers are of this type.
fn calculate(code: &mut Assembler<'_>, of: Type, (count, formula): Calculation) -> Result {
    let (to, from) = (code.destination()?, code.next_sources(count, of)?);
    code.compute(to, &from, formula);
    Ok(())
}

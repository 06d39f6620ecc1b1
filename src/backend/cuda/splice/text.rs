//! Writing PTX: registers, labels and instructions.

use std::fmt::{self, Arguments, Display, Write};

use smallvec::SmallVec;

/// A register. The letters differ from LLVM's, so a piece never hides one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(Class, u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Word,
    Long,
    Flag,
}

/// A value of any type, in 32-bit registers.
pub type Words = SmallVec<[Reg; 2]>;

#[derive(Clone, Copy)]
pub struct Label(u32);

#[derive(Default)]
pub struct Text {
    pub code: String,
    declarations: String,
    registers: [u32; 3],
    names: u32,
}

/// Writes one instruction.
macro_rules! emit {
    ($joiner:expr, $($instruction:tt)*) => {
        $joiner.text.line(format_args!($($instruction)*))
    };
}

/// Writes one instruction into a new register of some class, and returns that.
macro_rules! make {
    ($joiner:expr, $class:ident, $opcode:literal, $($operands:tt)*) => {
        $joiner.text.make($crate::backend::cuda::splice::text::Class::$class, $opcode, format_args!($($operands)*))
    };
}

pub(super) use {emit, make};

impl Text {
    pub fn line(&mut self, instruction: Arguments<'_>) {
        // Writing to a `String` cannot fail.
        _ = writeln!(self.code, "{instruction};");
    }

    pub fn register(&mut self, class: Class) -> Reg {
        self.registers[class as usize] += 1;
        Reg(class, self.registers[class as usize] - 1)
    }

    /// Registers for a value of this size.
    pub fn words(&mut self, bytes: usize) -> Words {
        (0..bytes.div_ceil(4)).map(|_| self.register(Class::Word)).collect()
    }

    pub fn make(&mut self, class: Class, opcode: &str, operands: Arguments<'_>) -> Reg {
        let result = self.register(class);
        self.line(format_args!("{opcode} {result},{operands}"));
        result
    }

    pub fn label(&mut self) -> Label {
        self.names += 1;
        Label(self.names)
    }

    pub fn place(&mut self, label: Label) {
        _ = writeln!(self.code, "{label}:");
    }

    /// Makes threads skip to the label that this returns, unless `flag` is set.
    pub fn only_if(&mut self, flag: Reg) -> Label {
        let end = self.label();
        self.line(format_args!("@!{flag} bra {end}"));
        end
    }

    /// The address of a new array in shared memory.
    pub fn shared(&mut self, bytes: usize) -> Reg {
        self.names += 1;
        let name = self.names;
        _ = writeln!(self.declarations, ".shared .align 16 .b8 $array{name}[{bytes}];");
        self.make(Class::Word, "mov.u32", format_args!("$array{name}"))
    }

    pub fn finish(self) -> String {
        let ([words, longs, flags], Self { declarations, code, .. }) =
            (self.registers.map(|count| count + 1), self);
        format!(
            ".reg .b32 %w<{words}>;\n.reg .b64 %x<{longs}>;\n.reg .pred %c<{flags}>;\n{declarations}{code}"
        )
    }
}

impl Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}{}", ['w', 'x', 'c'][self.0 as usize], self.1)
    }
}

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "$at{}", self.0)
    }
}

/// The type suffix and the operand with which one instruction moves `bytes`, at most 16, to or from
/// `words`.
pub fn moved(words: &[Reg], bytes: usize) -> (&'static str, String) {
    match (bytes, words) {
        (1, [word]) => ("u8", word.to_string()),
        (2, [word]) => ("u16", word.to_string()),
        (_, [word]) => ("b32", word.to_string()),
        (_, [a, b]) => ("v2.b32", format!("{{{a},{b}}}")),
        (_, [a, b, c, d]) => ("v4.b32", format!("{{{a},{b},{c},{d}}}")),
        _ => unreachable!("elements and packets have sizes that are powers of two"),
    }
}

//! The types of instructions and variables.
//!
//! Every register has 64 bits. Those beyond its declared width are arbitrary, so an instruction
//! cuts its sources down to its own type.

use super::rounding::{BF16, F16, F32, F64, Format};
use super::tokens::Literal;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Also untyped bits, and predicates.
    Unsigned,
    Signed,
    Float(Format),
    /// Two halves in 32 bits.
    Pair(Format),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
}

pub const PREDICATE: Type = Type::unsigned(1);
pub const U32: Type = Type::unsigned(32);
pub const U64: Type = Type::unsigned(64);

impl Type {
    pub const fn unsigned(bits: u32) -> Self {
        Self { kind: Kind::Unsigned, bits }
    }

    pub fn named(name: &str) -> Option<Self> {
        let (kind, bits) = match name {
            ".pred" => return Some(PREDICATE),
            ".b8" | ".u8" => (Kind::Unsigned, 8),
            ".b16" | ".u16" => (Kind::Unsigned, 16),
            ".b32" | ".u32" => (Kind::Unsigned, 32),
            ".b64" | ".u64" => (Kind::Unsigned, 64),
            ".s8" => (Kind::Signed, 8),
            ".s16" => (Kind::Signed, 16),
            ".s32" => (Kind::Signed, 32),
            ".s64" => (Kind::Signed, 64),
            ".f16" => (Kind::Float(F16), 16),
            ".bf16" => (Kind::Float(BF16), 16),
            ".f32" => (Kind::Float(F32), 32),
            ".f64" => (Kind::Float(F64), 64),
            ".f16x2" => (Kind::Pair(F16), 32),
            ".bf16x2" => (Kind::Pair(BF16), 32),
            _ => return None,
        };
        Some(Self { kind, bits })
    }

    pub fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    pub fn format(self) -> Option<Format> {
        match self.kind {
            Kind::Float(format) | Kind::Pair(format) => Some(format),
            _ => None,
        }
    }

    /// The register's bits of this type, extended with zeros.
    pub fn cut(self, register: u64) -> u64 {
        register & u64::MAX >> (64 - self.bits)
    }

    /// The integer of this type in the register.
    pub fn value(self, register: u64) -> i128 {
        let spare = 64 - self.bits;
        match self.kind {
            Kind::Signed => ((register << spare) as i64 >> spare).into(),
            _ => self.cut(register).into(),
        }
    }

    /// The integer of this type that is nearest to `value`.
    pub fn saturate(self, value: i128) -> u64 {
        let least = if self.kind == Kind::Signed { -1 << (self.bits - 1) } else { 0 };
        value.clamp(least, least + (1 << self.bits) - 1) as u64
    }

    pub fn encode(self, literal: Literal) -> u64 {
        match literal {
            Literal::Integer(value) => value,
            Literal::Single(value) if self.bits == 64 => f64::from(value).to_bits(),
            Literal::Single(value) => value.to_bits().into(),
            Literal::Double(value) if self.bits == 32 => (value as f32).to_bits().into(),
            Literal::Double(value) => value.to_bits(),
        }
    }
}

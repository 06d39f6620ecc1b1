//! Makes `%` on floats exact.
//!
//! The back end expands `x % y` to the following, which is wrong wherever the quotient is rounded, and no option or
//! pass of LLVM stops it. Negations may be folded into it, and constants simplify it.
//!
//! ```text
//! div.rn q,x,y;  cvt.rzi t,q;  neg n,t;  fma.rn r,n,y,x;  testp.infinite p,y;  selp result,x,r,p;
//! ```
//!
//! Every other truncation is inline assembly, since `compile/supplement.rs` renames the intrinsic. So the `cvt`
//! finds each `%`, and the `fma` has both operands, up to the sign of `y`, which does not matter.

use std::collections::HashMap;
use std::iter;

use super::Item;
use super::instruction::{Instruction, rewritten};

/// Whether the compiler wrote this line as part of a `%`. If so, returns the register of the quotient.
pub(super) fn quotient(code: &str) -> Option<&str> {
    let operands =
        code.strip_prefix("cvt.rzi.f32.f32").or_else(|| code.strip_prefix("cvt.rzi.f64.f64"))?;
    Some(operands.split(',').next()?.trim_ascii())
}

/// Replaces the expansions in `item` by calls, and leaves in `item.quotients` those of an unknown form.
pub(super) fn mend(item: &mut Item) {
    if item.quotients.is_empty() {
        return;
    }
    let definitions = item.body.lines().filter_map(Instruction::parse);
    let function = Function {
        quotients: &item.quotients,
        definitions: definitions.map(|it| (it.operands[0], it)).collect(),
    };
    let mut unknown = Vec::new();
    let body = rewritten(&item.body, |_, it| {
        let (kind, to) = (it.kind(), it.operands[0]);
        if let Some((x, y)) = function.remainder(&it) {
            return Some(call(kind, to, x, y));
        }
        if let Some(remainder) = function.guarded(&it) {
            return Some(format!("mov.{kind} {to},{remainder};"));
        }
        // With a divisor of 1 the expansion is a subtraction, which is exact.
        if !["neg", "add", "sub"].contains(&it.name()) {
            let misused = it.operands[1..].iter().filter(|source| function.is_quotient(source));
            unknown.extend(misused.map(|&source| source.to_owned()));
        }
        None
    });
    (item.body, item.quotients) = (body, unknown);
}

struct Function<'a> {
    quotients: &'a [String],
    /// The last instruction that writes each register. Those inside an expansion are written once.
    definitions: HashMap<&'a str, Instruction<'a>>,
}

impl<'a> Function<'a> {
    /// The register that `operand` equals but for its sign. A register can be written from itself, hence the limit.
    fn unsigned(&self, operand: &'a str) -> &'a str {
        let source = |register: &&str| {
            let definition = self.definitions.get(register)?;
            ["neg", "abs"].contains(&definition.name()).then(|| definition.operands[1])
        };
        iter::successors(Some(operand), source).take(4).last().unwrap_or(operand)
    }

    fn is_quotient(&self, operand: &'a str) -> bool {
        self.quotients.iter().any(|quotient| quotient == self.unsigned(operand))
    }

    /// The dividend and the divisor, if `it` is the `fma` of an expansion.
    fn remainder(&self, it: &Instruction<'a>) -> Option<(&'a str, &'a str)> {
        match (it.name(), &it.operands[..]) {
            ("fma", &[_, t, y, x] | &[_, y, t, x]) if self.is_quotient(t) => Some((x, y)),
            _ => None,
        }
    }

    /// The remainder, if `it` is the `selp` of an expansion, which is wrong where both operands are infinite.
    fn guarded(&self, it: &Instruction<'a>) -> Option<&'a str> {
        let ("selp", &[_, chosen, remainder, flag]) = (it.name(), &it.operands[..]) else {
            return None;
        };
        let (x, y) = self.remainder(self.definitions.get(remainder)?)?;
        let test = self.definitions.get(flag)?;
        let tested = match test.operands[..] {
            [_, value] if test.has("infinite") => value,
            [_, value, "0f7F800000" | "0d7FF0000000000000"] if test.has("eq") => value,
            _ => return None,
        };
        (chosen == x && self.unsigned(tested) == self.unsigned(y)).then_some(remainder)
    }
}

fn call(float: &str, to: &str, x: &str, y: &str) -> String {
    let bits = &float[1..];
    format!(
        "{{\n.param .b{bits} param0;\n.param .b{bits} param1;\n.param .b{bits} retval0;\n\
         st.param.{float} [param0],{x};\nst.param.{float} [param1],{y};\n\
         call.uni (retval0),__core_rem_{float},(param0,param1);\n\
         ld.param.{float} {to},[retval0];\n}}"
    )
}

//! Calls and indexed branches.

use std::ops::Range;

use super::{Modifiers, UNKNOWN};
use crate::ptx::Result;
use crate::ptx::assembler::Assembler;
use crate::ptx::program::Op;
use crate::ptx::scopes::Symbol;
use crate::ptx::types::{U32, U64};

/// The rest of a list of `.param` variables in parentheses.
fn places(code: &mut Assembler<'_>) -> Result<Vec<Range<usize>>> {
    code.list(")", |code| match code.symbol()? {
        Symbol::Local(place) => Ok(place),
        _ => Err("a call passes something other than a `.param` variable".into()),
    })
}

pub fn call(code: &mut Assembler<'_>, modifiers: &mut Modifiers<'_>) -> Result {
    modifiers.take(".uni");
    let (mut results, mut arguments) = (Vec::new(), Vec::new());
    if code.tokens.take_if("(") {
        results = places(code)?;
        code.tokens.expect(",")?;
    }
    let function = code.source(U64)?;
    while code.tokens.take_if(",") {
        if code.tokens.take_if("(") {
            arguments = places(code)?;
        } else if !matches!(code.symbol()?, Symbol::Prototype) {
            return Err("expected a call's prototype".into());
        }
    }
    code.emit(Op::Call { function, arguments: arguments.into(), results: results.into() });
    Ok(())
}

pub fn switch(code: &mut Assembler<'_>, modifiers: &mut Modifiers<'_>) -> Result {
    modifiers.take(".uni");
    modifiers.take(".idx").then_some(()).ok_or(UNKNOWN)?;
    let index = code.source(U32)?;
    code.tokens.expect(",")?;
    let Symbol::BranchTargets(labels) = code.symbol()? else {
        return Err("expected a list of branch targets".into());
    };
    code.emit(Op::Switch { index, len: labels.len() });
    labels.into_iter().for_each(|label| code.branch(None, label));
    Ok(())
}

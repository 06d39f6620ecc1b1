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

use std::collections::{HashMap, HashSet};

use super::Item;
use super::instruction::Instruction;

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
    let lines: Vec<_> = item.body.lines().map(|line| (line, Instruction::parse(line))).collect();
    let all = |name| lines.iter().flat_map(|line| &line.1).filter(move |it| it.name() == name);

    let mut quotients: HashSet<&str> = item.quotients.iter().map(String::as_str).collect();
    let negated: Vec<_> = all("neg").filter(|neg| quotients.contains(neg.operands[1])).collect();
    quotients.extend(negated.iter().map(|neg| neg.operands[0]));
    let tested: HashMap<&str, &str> = all("testp")
        .filter(|test| test.has("infinite"))
        .map(|test| (test.operands[0], test.operands[1]))
        .collect();
    let operands = |it: &Instruction<'_>| match it.operands[..] {
        [_, t, y, x] | [_, y, t, x] if it.name() == "fma" && quotients.contains(t) => {
            Some((x.to_owned(), y.to_owned()))
        }
        _ => None,
    };
    let results: HashMap<&str, (String, String)> =
        all("fma").filter_map(|fma| Some((fma.operands[0], operands(fma)?))).collect();

    let (mut body, mut unknown) = (String::new(), Vec::new());
    for (line, instruction) in &lines {
        let replaced = instruction.as_ref().and_then(|it| {
            let (kind, to) = (it.kind(), it.operands[0]);
            match (it.name(), &it.operands[1..]) {
                ("fma", _) if let Some((x, y)) = operands(it) => {
                    return Some(call(kind, to, &x, &y));
                }
                // The expansion's answer for an infinite divisor, which is wrong if `x` is infinite too.
                ("selp", &[same, r, p])
                    if results
                        .get(r)
                        .is_some_and(|(x, y)| x == same && tested.get(p) == Some(&&**y)) =>
                {
                    return Some(format!("mov.{kind} {to},{r};"));
                }
                // With a divisor of 1 the expansion is a subtraction, which is exact.
                ("neg" | "add" | "sub", _) => {}
                (_, sources) => {
                    unknown.extend(
                        sources
                            .iter()
                            .filter(|it| quotients.contains(**it))
                            .map(|&it| it.to_owned()),
                    );
                }
            }
            None
        });
        body.push_str(replaced.as_deref().unwrap_or(line));
        body.push('\n');
    }
    (item.body, item.quotients) = (body, unknown);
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

//! A piece's PTX, made ready for pasting.

use std::fmt::{self, Display, Write};

use super::text::Reg;
use crate::Result;
use crate::error::{ensure, error};

/// Instructions and names by which a function does more than compute its result from its arguments:
/// it prints, shares a variable with other threads, or asks which thread it is. A fused kernel may
/// run a function more or less often than once for each element, and on other threads.
const EFFECTS: &[&str] = &[
    ".extern",
    ".shared",
    "__cuprum_",
    "cuprum.statics",
    "atom.",
    "\nred.",
    "\nst.global",
    ".relaxed",
    ".acquire",
    ".release",
    "\nbar",
    "shfl.",
    "vote.",
    "activemask",
    "%tid",
    "%ntid",
    "%ctaid",
    "%nctaid",
    "%lane",
    "%warp",
    "%sm",
    "%clock",
    "%globaltimer",
];

enum Part {
    Code(String),
    /// A move of an argument's word into the piece's register.
    Take {
        register: String,
        argument: usize,
        word: usize,
    },
    Leave {
        operand: String,
        result: usize,
        word: usize,
    },
}

/// What a module's header must say. Of two, the greater serves for both.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Needs {
    sm: u32,
    /// The letter after the number, if the target has instructions that later ones may lack.
    suffix: String,
    version: String,
}

impl Needs {
    pub(super) fn sm(sm: u32) -> Self {
        Self { sm, suffix: String::new(), version: "8.0".into() }
    }

    fn parse(header: &str) -> Option<Self> {
        let (version, target) = header.strip_prefix(".version ")?.split_once("\n.target sm_")?;
        let (sm, suffix) = target.split_at(target.find(|c: char| !c.is_ascii_digit())?);
        Some(Self { sm: sm.parse().ok()?, suffix: suffix.trim().into(), version: version.into() })
    }
}

impl Display for Needs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ".version {}\n.target sm_{}{}\n", self.version, self.sm, self.suffix)
    }
}

pub struct Template {
    pub(super) needs: Needs,
    /// Its tables and outlined functions, whose names the builder has made `$s0`, `$s1` and so on.
    declarations: String,
    parts: Vec<Part>,
}

/// The two numbers and the operands of `{ .reg .b32 %in1_0; mov.b32 %r2,%in1_0; }`.
fn marker<'a>(line: &'a str, prefix: &str) -> Option<(usize, usize, &'a str, &'a str)> {
    let (name, rest) = line.strip_prefix("{ .reg .b32 ")?.strip_prefix(prefix)?.split_once(';')?;
    let (number, word) = name.split_once('_')?;
    let (to, from) = rest.strip_prefix(" mov.b32 ")?.strip_suffix("; }")?.split_once(',')?;
    Some((number.parse().ok()?, word.parse().ok()?, to, from))
}

impl Template {
    /// Fails for a function that cannot be fused, and says why.
    pub fn parse(ptx: &str) -> Result<Self> {
        if let Some(effect) = EFFECTS.iter().find(|effect| ptx.contains(**effect)) {
            return Err(error!(
                Compile,
                "it has an effect besides its result (`{}`)",
                effect.trim()
            ));
        }
        let cut = || {
            let (header, rest) = ptx.split_once(".address_size 64\n")?;
            let (declarations, entry) = rest.split_once(".visible .entry ")?;
            let body = entry.split_once('{')?.1.rsplit_once('}')?.0;
            Some((Needs::parse(header)?, declarations, body))
        };
        let (needs, declarations, body) =
            cut().ok_or_else(|| error!(Compile, "its PTX has an unknown form"))?;
        ensure!(!declarations.contains(".visible"), Compile, "it uses an exported symbol");

        let mut parts = Vec::new();
        for line in body.trim().lines() {
            parts.push(match (marker(line, "%in"), marker(line, "%out")) {
                (Some((argument, word, to, _)), _) => {
                    Part::Take { register: to.into(), argument, word }
                }
                (_, Some((result, word, _, from))) => {
                    Part::Leave { operand: from.into(), result, word }
                }
                _ => Part::Code(match line.strip_suffix("ret;") {
                    Some(guard) if guard.is_empty() || guard.ends_with(' ') => {
                        format!("{guard}bra $end;")
                    }
                    _ => line.into(),
                }),
            });
        }
        parts.pop_if(|last| matches!(last, Part::Code(code) if code == "bra $end;"));
        Ok(Self { needs, declarations: declarations.into(), parts })
    }

    /// What must stand before the entry, in which this is piece `number`.
    pub(super) fn declarations(&self, number: usize) -> String {
        private(&self.declarations, number)
    }

    /// Writes the body in a scope of its own, which keeps its registers and labels to itself.
    pub(super) fn paste<'a>(
        &self,
        out: &mut String,
        number: usize,
        argument: impl Fn(usize) -> &'a [Reg],
        results: &[impl AsRef<[Reg]>],
    ) {
        out.push_str("{\n");
        for part in &self.parts {
            _ = match part {
                Part::Code(code) => writeln!(out, "{}", private(code, number)),
                Part::Take { register, argument: at, word } => {
                    writeln!(out, "mov.b32 {register},{};", argument(*at)[*word])
                }
                Part::Leave { operand, result, word } => {
                    writeln!(out, "mov.b32 {},{operand};", results[*result].as_ref()[*word])
                }
            };
        }
        if self.parts.iter().any(|part| matches!(part, Part::Code(code) if code.ends_with("$end;")))
        {
            out.push_str("$end:\n");
        }
        out.push_str("}\n");
    }
}

/// Keeps two pieces' private names apart.
fn private(code: &str, number: usize) -> String {
    if code.contains("$s") { code.replace("$s", &format!("$s{number}_")) } else { code.into() }
}

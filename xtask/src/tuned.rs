//! The table of what the machine code of tuned kernels must keep.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub const TABLE: &str = "ptx/tuned.tsv";

/// One row of the table.
pub struct Rule {
    pub prefix: String,
    instruction: String,
    most_spills: u32,
}

pub fn load(root: &Path) -> Result<Vec<Rule>> {
    let text =
        fs::read_to_string(root.join(TABLE)).with_context(|| format!("cannot read {TABLE}"))?;
    let rows = text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    rows.map(|row| {
        Rule::parse(row).with_context(|| {
            format!("{TABLE}: `{row}` is not a prefix, an instruction and a number")
        })
    })
    .collect()
}

impl Rule {
    fn parse(row: &str) -> Option<Self> {
        let [prefix, instruction, most_spills] =
            row.split_whitespace().collect::<Vec<_>>().try_into().ok()?;
        Some(Self {
            prefix: prefix.into(),
            instruction: instruction.into(),
            most_spills: most_spills.parse().ok()?,
        })
    }

    pub fn applies_to(&self, entry: &str) -> bool {
        entry.starts_with(&self.prefix)
    }

    pub fn check(&self, sass: &str, spills: u32) -> Result<()> {
        let Self { instruction, most_spills, .. } = self;
        // An instruction matches with any further modifiers: LDS.128 matches Turing's LDS.U.128.
        let is_match = |word: &str| {
            let (mut found, mut wanted) = (word.split('.'), instruction.split('.'));
            found.next() == wanted.next() && wanted.all(|wanted| found.any(|it| it == wanted))
        };
        ensure!(
            sass.split([' ', '\t', ';']).any(is_match),
            "it has no {instruction}, which {TABLE} requires"
        );
        ensure!(
            spills <= *most_spills,
            "it spills {spills} bytes, and {TABLE} allows {most_spills}"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_needs_its_instruction_and_bounds_the_spills() {
        let sass = "  /*0040*/  @P0 LDGSTS.E.128 [R1], [R2] ;\n  /*0050*/  DMMA.16x8x16 R4, R8, R12, R4 ;\n";
        let holds = |row, spills| Rule::parse(row).unwrap().check(sass, spills).is_ok();
        assert!(holds("gemm\tDMMA\t8", 8) && holds("gemm\tLDGSTS.E.128\t0", 0));
        assert!(!holds("gemm\tDMMA\t8", 12) && !holds("gemm\tLDG\t0", 0));
        assert!(holds("gemm\tLDGSTS.128\t0", 0) && !holds("gemm\tLDGSTS.E.64\t0", 0));
        assert!(Rule::parse("gemm\tDMMA").is_none());
    }
}

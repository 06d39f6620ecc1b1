//! Reads and replaces the instructions of a function's body.

/// An instruction with no guard, alone on its line.
pub(super) struct Instruction<'a> {
    /// With its modifiers, as in `atom.global.add.u32`.
    pub(super) opcode: &'a str,
    pub(super) operands: Vec<&'a str>,
}

impl<'a> Instruction<'a> {
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let code = line.strip_suffix(';').filter(|code| !code.contains(';'))?;
        let (opcode, operands) = code.split_once(' ')?;
        let is_opcode = opcode.starts_with(|c: char| c.is_ascii_lowercase());
        is_opcode.then(|| Self { opcode, operands: operands.split(',').collect() })
    }

    /// The opcode without its modifiers.
    pub(super) fn name(&self) -> &'a str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    pub(super) fn has(&self, modifier: &str) -> bool {
        self.opcode.split('.').any(|part| part == modifier)
    }

    /// The last modifier, which is the type of the operands.
    pub(super) fn kind(&self) -> &'a str {
        self.opcode.rsplit('.').next().unwrap_or_default()
    }
}

/// A function's `body`, with each instruction replaced by what `change` makes of its line, if anything.
pub(super) fn rewritten<'a>(
    body: &'a str,
    mut change: impl FnMut(&'a str, Instruction<'a>) -> Option<String>,
) -> String {
    let mut text = String::with_capacity(body.len());
    for line in body.split_inclusive('\n') {
        let code = line.trim_end_matches('\n');
        let changed = Instruction::parse(code).and_then(|it| change(code, it));
        text.extend([changed.as_deref().unwrap_or(code), &line[code.len()..]]);
    }
    text
}

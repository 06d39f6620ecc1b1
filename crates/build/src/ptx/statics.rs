//! Which kernels must be loaded as one module, because they share a `static` that can change.

use std::collections::{BTreeSet, HashSet};

/// In the module of such kernels. The runtime loads that module once for all of them, and does not fuse them.
pub(super) const MARKER: &str = "// cuprum.statics\n";

/// The PTX names of the variables that `ir` does not declare constant. PTX itself does not tell the two apart.
pub(super) fn mutable(ir: &str) -> HashSet<String> {
    let variable = |line: &str| {
        let (name, definition) = line.strip_prefix('@')?.split_once(" = ")?;
        let kind = definition.split(' ').find(|word| ["global", "constant"].contains(word))?;
        let is_foreign = |c: char| !(c.is_ascii_alphanumeric() || c == '_' || c == '$');
        (kind == "global").then(|| name.trim_matches('"').replace(is_foreign, "_$_"))
    };
    ir.lines().take_while(|line| !line.starts_with("define ")).filter_map(variable).collect()
}

/// Kernels and the mutable variables that they reach, by their places in the module.
#[derive(Default)]
pub(super) struct Group {
    pub(super) kernels: BTreeSet<usize>,
    pub(super) variables: BTreeSet<usize>,
}

/// Adds `new` to `groups`, as one with all those that it shares a variable with.
pub(super) fn join(groups: &mut Vec<Group>, mut new: Group) {
    let own = new.variables.clone();
    for other in groups.extract_if(.., |other| !other.variables.is_disjoint(&own)) {
        new.kernels.extend(other.kernels);
        new.variables.extend(other.variables);
    }
    groups.push(new);
}

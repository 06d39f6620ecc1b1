//! The architectures that a module can be for.

use std::fmt;

/// The operand of a `.target` directive, ordered by age and then by its extras.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Target {
    pub(crate) sm: u32,
    pub(crate) extras: Extras,
}

/// The instructions that a target has and that later architectures may lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Extras {
    Baseline,
    /// Those of the architectures with its major version.
    Family,
    /// Those of this one architecture as well.
    Specific,
}

impl Target {
    /// What the compiler generates code for.
    pub(crate) const BASE: Self = Self::sm(70);
    pub(crate) const HOPPER: Self = Self { sm: 90, extras: Extras::Specific };

    pub(crate) const fn sm(sm: u32) -> Self {
        Self { sm, extras: Extras::Baseline }
    }

    /// The first version of PTX that has this target, if that is after 8.0.
    pub(super) fn newer_ptx_version(self) -> Option<&'static str> {
        Some(match (self.sm, self.extras) {
            (88 | 110, _) => "9.0",
            (103 | 121, _) | (_, Extras::Family) => "8.8",
            (120, _) => "8.7",
            (100 | 101, _) => "8.6",
            _ => return None,
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.extras {
            Extras::Baseline => "",
            Extras::Family => "f",
            Extras::Specific => "a",
        };
        write!(f, "sm_{}{suffix}", self.sm)
    }
}

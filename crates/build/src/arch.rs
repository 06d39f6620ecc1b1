use crate::ptx::{Extras, Target};

macro_rules! architectures {
    ($($(#[$attribute:meta])* $name:ident = ($capability:literal, $extras:ident),)*) => {
        /// The oldest GPU architecture that the kernels are to run on, by compute capability.
        ///
        /// Cuprum needs 7.0, so the older ones, which exist for build scripts written for Rust-CUDA, mean 7.0 too.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum NvvmArch {
            $($(#[$attribute])* $name,)*
        }

        /// What each variant is named after, in their order.
        const NAMED: &[Target] = &[$(Target { sm: $capability, extras: Extras::$extras },)*];
    };
}

// New ones go last, as programs can cast the variants to numbers.
architectures! {
    /// 3.5, treated as 7.0.
    Compute35 = (35, Baseline),
    /// 3.7, treated as 7.0.
    Compute37 = (37, Baseline),
    /// 5.0, treated as 7.0.
    Compute50 = (50, Baseline),
    /// 5.2, treated as 7.0.
    Compute52 = (52, Baseline),
    /// 5.3, treated as 7.0.
    Compute53 = (53, Baseline),
    /// 6.0, treated as 7.0.
    Compute60 = (60, Baseline),
    /// 6.1, treated as 7.0.
    Compute61 = (61, Baseline),
    /// 6.2, treated as 7.0.
    Compute62 = (62, Baseline),
    /// 7.0 (Volta).
    #[default]
    Compute70 = (70, Baseline),
    /// 7.2 (Jetson Xavier).
    Compute72 = (72, Baseline),
    /// 7.5 (Turing).
    Compute75 = (75, Baseline),
    /// 8.0 (Ampere: A100).
    Compute80 = (80, Baseline),
    /// 8.6 (Ampere: RTX 30).
    Compute86 = (86, Baseline),
    /// 8.7 (Jetson Orin).
    Compute87 = (87, Baseline),
    /// 8.9 (Ada).
    Compute89 = (89, Baseline),
    /// 9.0 (Hopper).
    Compute90 = (90, Baseline),
    /// 9.0 with the instructions that only Hopper has. Later cards cannot run it.
    Compute90a = (90, Specific),
    /// 7.3, treated as 7.2.
    Compute73 = (73, Baseline),
    /// 8.8.
    Compute88 = (88, Baseline),
    /// 10.0 (Blackwell: B200).
    Compute100 = (100, Baseline),
    /// 10.0 with the instructions of its family.
    Compute100f = (100, Family),
    /// 10.0 with the instructions that it alone has.
    Compute100a = (100, Specific),
    /// 10.1 (Jetson Thor, before CUDA 13).
    Compute101 = (101, Baseline),
    /// 10.1 with the instructions of its family.
    Compute101f = (101, Family),
    /// 10.1 with the instructions that it alone has.
    Compute101a = (101, Specific),
    /// 10.3 (Blackwell: B300).
    Compute103 = (103, Baseline),
    /// 10.3 with the instructions of its family.
    Compute103f = (103, Family),
    /// 10.3 with the instructions that it alone has.
    Compute103a = (103, Specific),
    /// 11.0 (Jetson Thor).
    Compute110 = (110, Baseline),
    /// 11.0 with the instructions of its family.
    Compute110f = (110, Family),
    /// 11.0 with the instructions that it alone has.
    Compute110a = (110, Specific),
    /// 12.0 (Blackwell: RTX 50).
    Compute120 = (120, Baseline),
    /// 12.0 with the instructions of its family.
    Compute120f = (120, Family),
    /// 12.0 with the instructions that it alone has.
    Compute120a = (120, Specific),
    /// 12.1 (Blackwell: DGX Spark).
    Compute121 = (121, Baseline),
    /// 12.1 with the instructions of its family.
    Compute121f = (121, Family),
    /// 12.1 with the instructions that it alone has.
    Compute121a = (121, Specific),
}

impl NvvmArch {
    pub(crate) fn target(self) -> Target {
        match self {
            // PTX has no such target.
            Self::Compute73 => Target::sm(72),
            _ => NAMED[self as usize].max(Target::BASE),
        }
    }

    /// The values of `cfg(target_feature)` that Rust-CUDA sets: one for each architecture that this one includes.
    pub(crate) fn features(self) -> impl Iterator<Item = String> {
        let own = NAMED[self as usize];
        let included = NAMED.iter().filter(move |other| match other.extras {
            Extras::Baseline => other.sm <= own.sm,
            Extras::Family => {
                own.extras != Extras::Baseline && other.sm / 10 == own.sm / 10 && other.sm <= own.sm
            }
            Extras::Specific => **other == own,
        });
        included.map(feature)
    }
}

/// The features of all architectures.
pub(crate) fn all_features() -> Vec<String> {
    NAMED.iter().map(feature).collect()
}

fn feature(target: &Target) -> String {
    target.to_string().replace("sm_", "compute_")
}

#[cfg(test)]
mod tests {
    use super::NvvmArch::*;

    #[test]
    fn an_architecture_has_the_features_of_those_that_it_includes() {
        for (arch, has, lacks) in [
            (Compute61, "50 61", "62 70"),
            (Compute70, "35 61 70", "72 75"),
            (Compute90a, "73 88 90 90a", "100"),
            (Compute100, "90 100", "90a 100f 100a"),
            (Compute103f, "101 103 100f 101f 103f", "100a 103a 110"),
            (Compute120a, "110 120 120f 120a", "100f 110f 121 121f"),
        ] {
            let is_set = |name| arch.features().any(|set| set == format!("compute_{name}"));
            assert!(has.split(' ').all(is_set) && !lacks.split(' ').any(is_set), "{arch:?}");
        }
    }
}

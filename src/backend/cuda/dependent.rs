//! Programmatic dependent launch, for every kernel that Cuprum compiled: on Hopper a kernel's blocks
//! are set up while the kernel before it ends, and wait for it by themselves.

use std::borrow::Cow;

use super::{Arch, Function, Gpu, Module};
use crate::Result;

const WAIT: &str = "griddepcontrol.wait;";

impl Function {
    /// Has the driver compile `ptx`, whose one kernel is `name`. If the kernel has a
    /// `griddepcontrol.wait` of its own, it must touch no global memory before that.
    pub fn load(gpu: &'static Gpu, ptx: &str, name: &str) -> Result<Self> {
        let waiting = (gpu.properties.arch == Arch::Sm90a).then(|| with_wait(ptx)).flatten();
        let mut function = Module::load(gpu, waiting.as_deref().unwrap_or(ptx))?.function(name)?;
        function.starts_early = waiting.is_some();
        Ok(function)
    }
}

/// The same kernel, which first waits for the stream's earlier ones. It does not let the next one
/// start before it ends: that one's blocks would crowd onto the multiprocessors that are free first.
fn with_wait(ptx: &str) -> Option<Cow<'_, str>> {
    if ptx.contains(WAIT) {
        return Some(ptx.into());
    }
    // `ptxas` may move a load through the read-only cache above the wait.
    if ptx.contains(".global.nc") {
        return None;
    }
    let entry = ptx.find(".entry ")?;
    let (head, body) = ptx.split_at(entry + ptx[entry..].find('{')? + 1);
    let (before, after) = head.split_once(".target sm_")?;
    let digits = after.find(|it: char| !it.is_ascii_digit())?;
    let (target, after) = (after[..digits].parse::<u32>().ok()?.max(90), &after[digits..]);
    Some(format!("{before}.target sm_{target}{after}\n{WAIT}{body}").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const KERNEL: &str =
        ".target sm_70\n.func f(){ret;}\n.visible .entry k(.param .b8 p[8])\n{\nret;\n}";

    #[test]
    fn the_wait_comes_first_in_the_kernel_and_only_once() {
        let waiting = with_wait(KERNEL).unwrap();
        assert!(waiting.starts_with(".target sm_90\n.func f(){ret;}\n"), "{waiting}");
        assert!(waiting.contains("p[8])\n{\ngriddepcontrol.wait;"), "{waiting}");
        assert_eq!(with_wait(&waiting).unwrap(), waiting);
    }

    #[test]
    fn a_kernel_with_read_only_loads_is_left_alone() {
        assert_eq!(with_wait(&KERNEL.replace("{\nret", "{\nld.global.nc.b32 %r1,[%rd1]")), None);
    }
}

//! Stand-ins for the kernels of `suite/kernels/streams.rs`, which are quicker than their PTX.

use crate::launches::LAUNCH_FAILED;
use crate::machine::{Context, Machine};

/// The bytes of each parameter, if the kernel has a stand-in. A slice is two parameters.
pub fn parameters(kernel: &str) -> Option<&'static [usize]> {
    match kernel {
        "late_fill" => Some(&[8, 8, 4, 4]),
        "late_mix" => Some(&[8, 8, 8, 4, 4]),
        "pick_one" => Some(&[8, 8, 8, 8]),
        _ => None,
    }
}

impl Machine {
    pub fn run_stand_in(&mut self, context: Context, kernel: &str, arguments: &[&[u8]]) {
        let number =
            |bytes: &&[u8]| bytes.iter().take(8).rfold(0, |n, &byte| n << 8 | usize::from(byte));
        match (kernel, &arguments.iter().map(number).collect::<Vec<_>>()[..]) {
            ("late_fill", &[to, len, value, _]) => {
                self.write(context, to, &vec![value as u32; len]);
            }
            ("late_mix", &[from, len, to, factor, _]) => {
                let pairs =
                    self.read(context, to, len).into_iter().zip(self.read(context, from, len));
                let mix =
                    |(to, from): (u32, u32)| to.wrapping_mul(factor as u32).wrapping_add(from);
                self.write(context, to, &pairs.map(mix).collect::<Vec<_>>());
            }
            ("pick_one", &[from, len, index, to]) => match self.read(context, from, len).get(index)
            {
                Some(&value) => self.write(context, to, &[value]),
                None => _ = self.faults.insert(context, LAUNCH_FAILED),
            },
            _ => {}
        }
    }

    fn read(&mut self, context: Context, from: usize, len: usize) -> Vec<u32> {
        let words = self.reach(context, from, len * size_of::<u32>()).cast();
        // SAFETY: `reach` has checked the range.
        unsafe { std::slice::from_raw_parts(words, len) }.to_vec()
    }

    fn write(&mut self, context: Context, to: usize, values: &[u32]) {
        let words = self.reach(context, to, size_of_val(values)).cast::<u32>();
        // SAFETY: `reach` has checked the range.
        unsafe { words.copy_from(values.as_ptr(), values.len()) };
    }
}

//! Fourier transforms on the CPU, through the `rustfft` crate.

use std::any::Any;
use std::sync::{Arc, Mutex};

use rustfft::{Fft, FftNum, FftPlannerScalar};

use super::memory::{ensure_available, vec_with_capacity};
use super::workers;
use crate::backend::lock;
use crate::{Complex, Component, Result};

/// The points that a worker takes at once, and without which no further one is woken.
const TASK: usize = 1 << 14;

/// The library's planner never forgets, so the last few plans are kept here instead.
const MOST_PLANS: usize = 16;
const LONGEST_KEPT: usize = 1 << 20;

/// The first `len` elements of each line of an array.
pub struct Lines {
    pub address: u64,
    pub is_real: bool,
    pub len: usize,
    /// In bytes: along a line, and along each axis of the batch.
    pub stride: i64,
    pub batch_strides: Vec<i64>,
}

/// Transforms of `len` points. For a real output, the input is the first half of a Hermitian line.
pub struct Transforms {
    pub input: Lines,
    pub output: Lines,
    /// Innermost first.
    pub batch: Vec<usize>,
    pub len: usize,
    pub is_inverse: bool,
    pub scale: f64,
}

fn plan<T: FftNum>(len: usize) -> Result<Arc<dyn Fft<T>>> {
    static PLANS: Mutex<Vec<Box<dyn Any + Send>>> = Mutex::new(Vec::new());
    let fitting = |plan: &dyn Any| {
        plan.downcast_ref::<Arc<dyn Fft<T>>>().filter(|plan| plan.len() == len).cloned()
    };
    if let Some(plan) = lock(&PLANS).iter().find_map(|plan| fitting(&**plan)) {
        return Ok(plan);
    }
    // The library would abort. Its tables are largest for Bluestein's algorithm.
    ensure_available(8 * len * size_of::<Complex<T>>())?;
    let plan = FftPlannerScalar::new().plan_fft_forward(len);
    if len <= LONGEST_KEPT {
        let mut plans = lock(&PLANS);
        plans.insert(0, Box::new(plan.clone()));
        plans.truncate(MOST_PLANS);
    }
    Ok(plan)
}

impl Transforms {
    /// The address of each element of a line.
    fn addresses(&self, lines: &Lines, mut line: usize) -> impl Iterator<Item = u64> + use<> {
        let (mut first, stride) = (lines.address, lines.stride);
        for (len, stride) in self.batch.iter().zip(&lines.batch_strides) {
            (first, line) = (first.wrapping_add_signed((line % len) as i64 * stride), line / len);
        }
        (0..lines.len as i64).map(move |at| first.wrapping_add_signed(at * stride))
    }

    /// # Safety
    ///
    /// The lines must be live memory of `T` or of its complex type, which nothing else uses
    /// meanwhile. Each output must be its own input, or be apart from all.
    pub unsafe fn run<T: Component + FftNum>(&self) -> Result<()> {
        let (len, count, plan) = (self.len, self.batch.iter().product(), plan::<T>(self.len)?);
        // The inverse is the forward transform of the conjugates, conjugated.
        let sign = if self.is_inverse { -T::ONE } else { T::ONE };
        let (each, scale) = (TASK.div_ceil(len), crate::Element::cast::<T>(self.scale));
        workers::spread(usize::div_ceil(count, each) as u64, usize::MAX, &|tasks| {
            let mut memory = vec_with_capacity(len + plan.get_inplace_scratch_len())?;
            memory.resize(len + plan.get_inplace_scratch_len(), Complex::default());
            let (points, scratch) = memory.split_at_mut(len);
            let lines = |task: u64| task as usize * each..count.min((task as usize + 1) * each);
            for line in tasks.flat_map(lines) {
                points[self.input.len..].fill(Complex::default());
                for (point, at) in points.iter_mut().zip(self.addresses(&self.input, line)) {
                    // SAFETY: the caller's promise.
                    let part = |i| unsafe { *(at as *const T).add(i) };
                    let im = if self.input.is_real { T::ZERO } else { part(1) * sign };
                    *point = Complex::new(part(0), im);
                }
                if self.output.is_real {
                    (1..len.div_ceil(2)).for_each(|k| points[len - k] = points[k].conj());
                    points[0].im = T::ZERO;
                    points[if len % 2 == 0 { len / 2 } else { 0 }].im = T::ZERO;
                }
                plan.process_with_scratch(points, scratch);
                for (point, at) in points.iter().zip(self.addresses(&self.output, line)) {
                    // SAFETY: the caller's promise.
                    let write = |i, part: T| unsafe { *(at as *mut T).add(i) = part * scale };
                    write(0, point.re);
                    if !self.output.is_real {
                        write(1, point.im * sign);
                    }
                }
            }
            Ok(())
        })
    }
}

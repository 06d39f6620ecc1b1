//! Hidden ways to run a certain kernel, for Cuprum's own tests and benchmarks.

use super::choose::Choice;
use super::hardware::Hardware;
use super::variant::{Family, SplitK, Variant};
use super::{Gemm, Shapes, Triangle, catalog};
use crate::backend::cuda::Arch;
use crate::{Array, Device, Number, Result};

#[doc(hidden)]
impl<S: Number> Gemm<S> {
    /// This product with each GPU kernel that `device` can run for `T`, each with its name. For all
    /// but two tiles, K is cut into up to `splits` parts, which are uneven if there are two; the
    /// direct kernel gets 1, 8 or 64 sharers for 1, 2 or 3.
    pub fn __with_each_kernel<T: Number<Wide = S>>(
        self,
        device: &Device,
        splits: usize,
    ) -> Vec<(&'static str, Self)> {
        let force = |variant: &'static Variant| {
            let split = match (variant.family, splits) {
                (Family::Direct, _) => SplitK::Even(8usize.pow(splits.clamp(1, 3) as u32 - 1)),
                (_, 2) => SplitK::Uneven(2),
                _ => SplitK::Even(splits),
            };
            let forced = Some(Choice { variant, split, whole_tiles: 2, swapped: false });
            (variant.name(), Self { forced, ..self })
        };
        let hardware = Hardware::of(*device, self.newest);
        catalog::usable(T::DTYPE, self.precision, hardware).map(force).collect()
    }

    /// This product with each choice that is weighed for these arrays: its description, and the
    /// cycles that it is expected to take.
    pub fn __with_each_choice<T: Number<Wide = S>>(
        self,
        [c, a, b]: [&Array<T>; 3],
    ) -> Result<Vec<(String, f64, Self)>> {
        let mut choices = Vec::new();
        let shapes = Shapes::of(a.shape(), b.shape())?;
        c.raw.ensure_result("matmul", &shapes.result)?;
        shapes.with_product(&self.options(), &c.raw, [&a.raw, &b.raw], &mut |product| {
            product.question(&self.options()).weigh(|choice, cycles| {
                let Choice { variant, split, swapped, .. } = choice;
                let swapped = if swapped { " swapped" } else { "" };
                // The last part of a kernel's name is its layout, if it has several.
                let kernel = variant.name().trim_end_matches("_Nn");
                let forced = Self { forced: Some(choice), ..self };
                choices.push((format!("{kernel} {split:?}{swapped}"), cycles, forced));
                f64::INFINITY
            });
            product.run(&self.options())
        })?;
        Ok(choices)
    }

    /// With only the kernels that an Ampere card has.
    pub fn __for_sm_80(mut self) -> Self {
        self.newest = Arch::Sm80;
        self
    }

    /// `only`, for the tests.
    pub fn __only_triangle(self, lower: bool) -> Self {
        self.only(if lower { Triangle::Lower } else { Triangle::Upper })
    }
}

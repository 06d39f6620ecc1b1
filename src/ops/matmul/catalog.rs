//! The tiled matmul kernels, and what the chooser knows about each.

use std::sync::LazyLock;

use cuda_std::__private::{Kernel, RawKernel};
use cuprum_kernels::matmul::atom::{AmpereDouble, Atom, Double, Half, Tf32};
use cuprum_kernels::matmul::boxes::{Boxes, Maps};
use cuprum_kernels::matmul::doubles::{Doubles, matmul_doubles};
use cuprum_kernels::matmul::ring::{self, Operands, Ring, Tile};
use cuprum_kernels::matmul::warp::{self, Large, Medium, Small, Tall, Thin};
use cuprum_kernels::matmul::warpgroup::{self, Thirds, Whole};
use cuprum_kernels::matmul::{Formats, In, Nn, Nt, Problem, Tn, Tt, join, plain};

use super::Precision;
use crate::backend::cuda::Arch;
use crate::{DType, Element, bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Plain,
    Warp,
    Ring,
}

/// What a kernel does to its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inputs {
    Exact,
    Thirds,
    Tf32,
}

/// What a kernel needs of its operands; others are packed first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    /// Lines that are contiguous, and aligned to 4 bytes.
    Contiguous,
    Aligned,
    AlignedKMajor,
}

/// A kernel for one layout, and its dynamic shared memory.
pub type Build = (&'static RawKernel, usize);

/// A kernel, in each of its layouts.
#[derive(Debug)]
pub struct Variant {
    pub family: Family,
    pub arch: Arch,
    pub value: DType,
    pub sum: DType,
    pub inputs: Inputs,
    pub needs: Needs,
    /// Its tile: rows, columns, and the K of one stage.
    pub tile: [usize; 3],
    /// The blocks that share a multiprocessor.
    pub resident: usize,
    /// Multiply-adds in each cycle of a busy Hopper multiprocessor.
    pub rate: f64,
    /// By whether A, and then whether B, is K-major.
    builds: [[Build; 2]; 2],
}

impl Variant {
    pub fn build(&self, a_k_major: bool, b_k_major: bool) -> Build {
        self.builds[usize::from(a_k_major)][usize::from(b_k_major)]
    }

    pub fn name(&self) -> &'static str {
        self.build(true, false).0.entry.name
    }

    pub fn threads(&self) -> usize {
        self.builds[0][0].0.entry.bounds.max_threads as usize
    }

    pub fn cluster(&self) -> usize {
        self.builds[0][0].0.entry.bounds.cluster.max(1) as usize
    }
}

fn plain<F: Formats>(rate: f64) -> Variant
where
    plain::matmul_plain: Kernel<(Problem,), (F,)>,
{
    Variant {
        family: Family::Plain,
        arch: Arch::Sm70,
        value: F::Value::DTYPE,
        sum: F::Sum::DTYPE,
        inputs: Inputs::Exact,
        needs: Needs::Nothing,
        tile: [plain::SIDE, plain::SIDE, plain::DEPTH],
        resident: 8 / size_of::<F::Sum>(),
        rate,
        builds: [[(plain::matmul_plain::kernel(), 0); 2]; 2],
    }
}

fn warp<K, A: Atom, S: warp::Shape>(_: fn() -> K, inputs: Inputs, rate: f64) -> Variant
where
    K: Kernel<(Problem,), (A, S, Nn)>
        + Kernel<(Problem,), (A, S, Nt)>
        + Kernel<(Problem,), (A, S, Tn)>
        + Kernel<(Problem,), (A, S, Tt)>,
{
    macro_rules! build {
        ($layout:ty) => {
            (
                <K as Kernel<_, (A, S, $layout)>>::kernel(),
                warp::Pipeline::<A, S, $layout>::SHARED_BYTES,
            )
        };
    }
    let builds = [[build!(Tn), build!(Tt)], [build!(Nn), build!(Nt)]];
    Variant {
        family: Family::Warp,
        arch: if builds[0][0].0.entry.bounds.arch == Arch::Sm80 as u32 {
            Arch::Sm80
        } else {
            Arch::Sm90a
        },
        value: A::Value::DTYPE,
        sum: A::Sum::DTYPE,
        inputs,
        needs: if S::UNALIGNED { Needs::Contiguous } else { Needs::Aligned },
        tile: [S::ROWS, S::COLUMNS, warp::Pipeline::<A, S, Nn>::DEPTH],
        resident: S::RESIDENT as usize,
        rate,
        builds,
    }
}

type Boxed = (Maps, Problem, Boxes);

fn k_major_ring<K: Kernel<Boxed, (O, S, Nt)>, O: Operands, S: ring::Shape>(
    _: fn() -> K,
    inputs: Inputs,
    rate: f64,
) -> Variant {
    Variant {
        family: Family::Ring,
        arch: Arch::Sm90a,
        value: O::Value::DTYPE,
        sum: O::Sum::DTYPE,
        inputs,
        needs: Needs::AlignedKMajor,
        tile: [S::ROWS, S::COLUMNS, Ring::<O, S, Nt>::DEPTH],
        resident: 1,
        rate,
        builds: [[(K::kernel(), Ring::<O, S, Nt>::SHARED_BYTES); 2]; 2],
    }
}

fn ring<K, O: Operands, S: ring::Shape>(kernel: fn() -> K, inputs: Inputs, rate: f64) -> Variant
where
    K: Kernel<Boxed, (O, S, Nn)>
        + Kernel<Boxed, (O, S, Nt)>
        + Kernel<Boxed, (O, S, Tn)>
        + Kernel<Boxed, (O, S, Tt)>,
{
    let mut variant = k_major_ring::<K, O, S>(kernel, inputs, rate);
    variant.builds[0][0].0 = <K as Kernel<_, (O, S, Tn)>>::kernel();
    variant.builds[0][1].0 = <K as Kernel<_, (O, S, Tt)>>::kernel();
    variant.builds[1][0].0 = <K as Kernel<_, (O, S, Nn)>>::kernel();
    // Splitting makes aligned planes of its own.
    Variant {
        needs: if inputs == Inputs::Thirds { Needs::Contiguous } else { Needs::Aligned },
        ..variant
    }
}

static VARIANTS: LazyLock<Vec<Variant>> = LazyLock::new(|| {
    use Inputs::Exact;
    use warp::{matmul_ampere, matmul_ampere_half, matmul_double};
    use warpgroup::{matmul_half, matmul_tf32, matmul_thirds};
    macro_rules! doubles {
        ($($atom:ty),*) => { [$(
            warp::<_, $atom, Large>(matmul_double, Exact, 122.0),
            warp::<_, $atom, Medium>(matmul_double, Exact, 120.0),
            warp::<_, $atom, Small>(matmul_double, Exact, 105.0),
            warp::<_, $atom, Thin>(matmul_double, Exact, 70.0),
        )*] };
    }
    macro_rules! halves {
        ($($type:ty),*) => { [$(
            ring::<_, Whole<$type>, Tile<128, 256, 2>>(matmul_half, Exact, 1900.0),
            ring::<_, Whole<$type>, Tile<128, 256, 1>>(matmul_half, Exact, 1800.0),
            ring::<_, Whole<$type>, Tile<128, 128, 1>>(matmul_half, Exact, 1550.0),
            ring::<_, Whole<$type>, Tile<64, 128, 1>>(matmul_half, Exact, 1100.0),
            ring::<_, Whole<$type>, Tile<64, 64, 1>>(matmul_half, Exact, 750.0),
            warp::<_, Half<$type>, Medium>(matmul_ampere_half, Exact, 800.0),
            warp::<_, Half<$type>, Small>(matmul_ampere_half, Exact, 400.0),
            warp::<_, Half<$type>, Thin>(matmul_ampere_half, Exact, 300.0),
            warp::<_, Half<$type>, Tall>(matmul_ampere_half, Exact, 400.0),
        )*] };
    }
    let others = [
        ring::<_, Doubles, Tile<128, 128, 1>>(matmul_doubles, Exact, 127.0),
        ring::<_, Thirds, Tile<128, 128, 2>>(matmul_thirds, Inputs::Thirds, 310.0),
        ring::<_, Thirds, Tile<128, 128, 1>>(matmul_thirds, Inputs::Thirds, 300.0),
        k_major_ring::<_, Whole<f32>, Tile<128, 256, 2>>(matmul_tf32, Inputs::Tf32, 950.0),
        k_major_ring::<_, Whole<f32>, Tile<128, 256, 1>>(matmul_tf32, Inputs::Tf32, 900.0),
        k_major_ring::<_, Whole<f32>, Tile<128, 128, 1>>(matmul_tf32, Inputs::Tf32, 770.0),
        k_major_ring::<_, Whole<f32>, Tile<64, 128, 1>>(matmul_tf32, Inputs::Tf32, 550.0),
        warp::<_, Tf32, Medium>(matmul_ampere, Inputs::Tf32, 250.0),
        warp::<_, Tf32, Thin>(matmul_ampere, Inputs::Tf32, 150.0),
        warp::<_, AmpereDouble, Medium>(matmul_ampere, Exact, 62.0),
        warp::<_, AmpereDouble, Thin>(matmul_ampere, Exact, 50.0),
        plain::<In<f64, f64>>(40.0),
        plain::<In<f32, f32>>(75.0),
        plain::<In<f16, f32>>(75.0),
        plain::<In<bf16, f32>>(75.0),
        plain::<In<u8, u32>>(45.0),
        plain::<In<u32, u32>>(45.0),
        plain::<In<u64, u64>>(12.0),
    ];
    doubles!(Double<f64>, Double<f32>).into_iter().chain(halves!(f16, bf16)).chain(others).collect()
});

/// The type whose kernels serve `dtype`: signed and unsigned products wrap to the same bits.
pub fn carrier(dtype: DType) -> DType {
    match dtype {
        DType::I32 => DType::U32,
        DType::I64 => DType::U64,
        other => other,
    }
}

/// The kernels that a card may use for this type and precision.
pub fn usable(
    dtype: DType,
    precision: Precision,
    arch: Arch,
) -> impl Iterator<Item = &'static Variant> {
    let allowed = move |inputs| match inputs {
        Inputs::Exact => true,
        Inputs::Thirds => precision == Precision::Full,
        Inputs::Tf32 => precision == Precision::Tf32,
    };
    VARIANTS.iter().filter(move |variant| {
        variant.value == carrier(dtype) && variant.arch <= arch && allowed(variant.inputs)
    })
}

/// The kernel that takes over when the check on split `f32` values fails.
pub fn fallback() -> &'static Variant {
    let takes_anything_contiguous = |variant: &&Variant| variant.needs == Needs::Contiguous;
    usable(DType::F32, Precision::Plain, Arch::Sm90a)
        .find(takes_anything_contiguous)
        .expect("the catalog has one")
}

/// The kernel that adds up a variant's splits.
pub fn join(variant: &Variant) -> &'static RawKernel {
    fn of<F>() -> &'static RawKernel
    where
        join::matmul_join: Kernel<(Problem,), (F,)>,
    {
        join::matmul_join::kernel()
    }
    match (variant.value, variant.sum) {
        (DType::F64, _) => of::<In<f64, f64>>(),
        (DType::F32, DType::F64) => of::<In<f32, f64>>(),
        (DType::F32, _) => of::<In<f32, f32>>(),
        (DType::F16, _) => of::<In<f16, f32>>(),
        (DType::BF16, _) => of::<In<bf16, f32>>(),
        (DType::U8, _) => of::<In<u8, u32>>(),
        (DType::U32, _) => of::<In<u32, u32>>(),
        _ => of::<In<u64, u64>>(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_for_other_cards_fit_their_shared_memory() {
        for variant in VARIANTS.iter() {
            let limit = match variant.arch {
                Arch::Sm70 => 0,
                Arch::Sm80 => 99 << 10,
                Arch::Sm90a => 227 << 10,
            };
            assert!(
                variant.builds.as_flattened().iter().all(|&(_, bytes)| bytes <= limit),
                "{}",
                variant.name()
            );
        }
        // The plain kernel's is static: two tiles of the widest sums, a little padded.
        const { assert!(2 * plain::DEPTH * (plain::SIDE + 4) * 8 <= 48 << 10) };
    }
}

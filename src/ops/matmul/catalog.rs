//! The matmul kernels, and what the chooser knows about each.

use std::sync::LazyLock;

use cuda_std::__private::{Kernel, RawKernel};
use cuprum_kernels::matmul::atom::{AmpereF64, Atom, Half, HopperF64, Single, Tf32};
use cuprum_kernels::matmul::cp_async_pipeline::{
    self, CpAsyncPipeline, Large, Medium, Narrow, Small, Tall, Thin, Tiny, WarpTiling,
};
use cuprum_kernels::matmul::direct::{self, Walk};
use cuprum_kernels::matmul::tma_dmma::{Dmma, matmul_dmma};
use cuprum_kernels::matmul::tma_loads::{Boxes, TensorMaps};
use cuprum_kernels::matmul::tma_pipeline::{CtaTile, Mainloop, TmaPipeline, TmaTiling};
use cuprum_kernels::matmul::tma_wgmma::{self, Bf16x3, Native};
use cuprum_kernels::matmul::{Formats, In, Nn, Nt, Problem, Tn, Tt, patch, simt, split_k};

use super::Precision;
use super::hardware::Hardware;
use super::variant::{Family, Inputs, Needs, Variant};
use crate::backend::cuda::Arch;
use crate::{DType, Element, bf16, f16};

fn direct<F: Formats>(rate: f64) -> Variant
where
    direct::matmul_direct: Kernel<(Problem, Walk), (F,)>,
{
    let sum = F::Sum::DTYPE;
    Variant {
        family: Family::Direct,
        arch: Arch::Sm70,
        value: F::Value::DTYPE,
        sum,
        inputs: Inputs::Exact,
        needs: Needs::Nothing,
        tile: [patch::SIDE; 3],
        most_resident: direct::resident(sum.size()),
        rate,
        builds: [[(direct::matmul_direct::kernel(), direct::SHARED_SUMS * sum.size()); 2]; 2],
    }
}

fn simt<F: Formats>(rate: f64) -> Variant
where
    simt::matmul_simt: Kernel<(Problem,), (F,)>,
{
    Variant {
        family: Family::Simt,
        arch: Arch::Sm70,
        value: F::Value::DTYPE,
        sum: F::Sum::DTYPE,
        inputs: Inputs::Exact,
        needs: Needs::Nothing,
        tile: [simt::SIDE, simt::SIDE, simt::DEPTH],
        most_resident: 8 / size_of::<F::Sum>(),
        rate,
        builds: [[(simt::matmul_simt::kernel(), 0); 2]; 2],
    }
}

fn cp_async<K, A: Atom, S: WarpTiling>(_: fn() -> K, inputs: Inputs, rate: f64) -> Variant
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
                CpAsyncPipeline::<A, S, $layout>::SHARED_BYTES,
            )
        };
    }
    let builds = [[build!(Tn), build!(Tt)], [build!(Nn), build!(Nt)]];
    Variant {
        family: Family::CpAsync,
        arch: if builds[0][0].0.entry.bounds.arch == Arch::Sm80 as u32 {
            Arch::Sm80
        } else {
            Arch::Sm90a
        },
        value: A::Value::DTYPE,
        sum: A::Sum::DTYPE,
        inputs,
        needs: if S::UNALIGNED { Needs::Contiguous } else { Needs::Aligned },
        tile: [S::ROWS, S::COLUMNS, CpAsyncPipeline::<A, S, Nn>::DEPTH],
        most_resident: S::RESIDENT as usize,
        rate,
        builds,
    }
}

type TmaParams = (TensorMaps, Problem, Boxes);

fn k_major_tma<K: Kernel<TmaParams, (M, S, Nt)>, M: Mainloop, S: TmaTiling>(
    _: fn() -> K,
    inputs: Inputs,
    rate: f64,
) -> Variant {
    Variant {
        family: Family::Tma,
        arch: Arch::Sm90a,
        value: M::Value::DTYPE,
        sum: M::Sum::DTYPE,
        inputs,
        needs: Needs::AlignedKMajor,
        tile: [S::ROWS, S::COLUMNS, TmaPipeline::<M, S, Nt>::DEPTH],
        most_resident: 1,
        rate,
        builds: [[(K::kernel(), TmaPipeline::<M, S, Nt>::SHARED_BYTES); 2]; 2],
    }
}

fn tma<K, M: Mainloop, S: TmaTiling>(kernel: fn() -> K, inputs: Inputs, rate: f64) -> Variant
where
    K: Kernel<TmaParams, (M, S, Nn)>
        + Kernel<TmaParams, (M, S, Nt)>
        + Kernel<TmaParams, (M, S, Tn)>
        + Kernel<TmaParams, (M, S, Tt)>,
{
    let mut variant = k_major_tma::<K, M, S>(kernel, inputs, rate);
    variant.builds[0][0].0 = <K as Kernel<_, (M, S, Tn)>>::kernel();
    variant.builds[0][1].0 = <K as Kernel<_, (M, S, Tt)>>::kernel();
    variant.builds[1][0].0 = <K as Kernel<_, (M, S, Nn)>>::kernel();
    // bf16x3 makes aligned planes of its own.
    Variant {
        needs: if inputs == Inputs::Bf16x3 { Needs::Contiguous } else { Needs::Aligned },
        ..variant
    }
}

static VARIANTS: LazyLock<Vec<Variant>> = LazyLock::new(|| {
    use Inputs::Exact;
    use cp_async_pipeline::{
        matmul_ampere_f32, matmul_ampere_f64, matmul_ampere_half, matmul_ampere_tf32,
        matmul_hopper_f64,
    };
    use tma_wgmma::{matmul_bf16x3, matmul_half, matmul_tf32};
    macro_rules! f64_sums {
        ($($atom:ty),*) => { [$(
            cp_async::<_, $atom, Medium>(matmul_hopper_f64, Exact, 120.0),
            cp_async::<_, $atom, Small>(matmul_hopper_f64, Exact, 105.0),
            cp_async::<_, $atom, Narrow>(matmul_hopper_f64, Exact, 90.0),
            cp_async::<_, $atom, Tiny>(matmul_hopper_f64, Exact, 80.0),
            cp_async::<_, $atom, Thin>(matmul_hopper_f64, Exact, 70.0),
        )*] };
    }
    macro_rules! halves {
        ($($type:ty),*) => { [$(
            tma::<_, Native<$type>, CtaTile<128, 256, 2>>(matmul_half, Exact, 1900.0),
            tma::<_, Native<$type>, CtaTile<128, 256, 1>>(matmul_half, Exact, 1800.0),
            tma::<_, Native<$type>, CtaTile<128, 128, 1>>(matmul_half, Exact, 1550.0),
            tma::<_, Native<$type>, CtaTile<64, 128, 2>>(matmul_half, Exact, 1300.0),
            tma::<_, Native<$type>, CtaTile<64, 128, 1>>(matmul_half, Exact, 1100.0),
            tma::<_, Native<$type>, CtaTile<64, 64, 1>>(matmul_half, Exact, 750.0),
            cp_async::<_, Half<$type>, Large>(matmul_ampere_half, Exact, 850.0),
            cp_async::<_, Half<$type>, Small>(matmul_ampere_half, Exact, 400.0),
            cp_async::<_, Half<$type>, Thin>(matmul_ampere_half, Exact, 300.0),
            cp_async::<_, Half<$type>, Tall>(matmul_ampere_half, Exact, 400.0),
        )*] };
    }
    let others = [
        tma::<_, Dmma, CtaTile<128, 128, 1>>(matmul_dmma, Exact, 127.0),
        tma::<_, Bf16x3, CtaTile<128, 128, 2>>(matmul_bf16x3, Inputs::Bf16x3, 310.0),
        tma::<_, Bf16x3, CtaTile<128, 128, 1>>(matmul_bf16x3, Inputs::Bf16x3, 300.0),
        k_major_tma::<_, Native<f32>, CtaTile<128, 256, 2>>(matmul_tf32, Inputs::Tf32, 950.0),
        k_major_tma::<_, Native<f32>, CtaTile<128, 256, 1>>(matmul_tf32, Inputs::Tf32, 900.0),
        k_major_tma::<_, Native<f32>, CtaTile<128, 128, 1>>(matmul_tf32, Inputs::Tf32, 770.0),
        k_major_tma::<_, Native<f32>, CtaTile<64, 128, 1>>(matmul_tf32, Inputs::Tf32, 550.0),
        cp_async::<_, Tf32, Medium>(matmul_ampere_tf32, Inputs::Tf32, 250.0),
        cp_async::<_, Tf32, Thin>(matmul_ampere_tf32, Inputs::Tf32, 150.0),
        cp_async::<_, AmpereF64, Medium>(matmul_ampere_f64, Exact, 62.0),
        cp_async::<_, AmpereF64, Small>(matmul_ampere_f64, Exact, 58.0),
        cp_async::<_, AmpereF64, Thin>(matmul_ampere_f64, Exact, 50.0),
        cp_async::<_, Single, Thin>(matmul_ampere_f32, Exact, 46.0),
        simt::<In<f64, f64>>(40.0),
        simt::<In<f32, f32>>(75.0),
        simt::<In<f16, f32>>(75.0),
        simt::<In<bf16, f32>>(75.0),
        simt::<In<u8, u32>>(45.0),
        simt::<In<u32, u32>>(45.0),
        simt::<In<u64, u64>>(12.0),
        direct::<In<f64, f64>>(28.0),
        direct::<In<f32, f32>>(55.0),
        direct::<In<f16, f32>>(50.0),
        direct::<In<bf16, f32>>(50.0),
        direct::<In<u8, u32>>(35.0),
        direct::<In<u32, u32>>(40.0),
        direct::<In<u64, u64>>(11.0),
    ];
    f64_sums!(HopperF64<f64>, HopperF64<f32>)
        .into_iter()
        .chain(halves!(f16, bf16))
        .chain(others)
        .collect()
});

/// The type whose kernels serve `dtype`: signed and unsigned products wrap to the same bits.
pub fn kernel_dtype(dtype: DType) -> DType {
    crate::array::types::unsigned(dtype)
}

/// The kernels that a card may use for this type and precision.
pub fn usable(
    dtype: DType,
    precision: Precision,
    hardware: Hardware,
) -> impl Iterator<Item = &'static Variant> {
    let allowed = move |inputs| match inputs {
        Inputs::Exact => true,
        Inputs::Bf16x3 => precision == Precision::Full,
        Inputs::Tf32 => precision == Precision::Tf32,
    };
    VARIANTS.iter().filter(move |variant| {
        variant.value == kernel_dtype(dtype)
            && variant.arch <= hardware.arch
            && allowed(variant.inputs)
            && variant.shared_bytes() <= hardware.shared_per_block
    })
}

/// The kernel that takes over from the bf16x3 kernel when the fallback flag is set. It takes any
/// contiguous operands, and sums in `f64` where that is fast.
pub fn fallback(hardware: Hardware) -> &'static Variant {
    let needs = if hardware.f64_speed() < 1.0 { Needs::Nothing } else { Needs::Contiguous };
    usable(DType::F32, Precision::Plain, hardware)
        .find(|variant| variant.needs == needs)
        .expect("the catalog has one")
}

/// The kernel that adds up a variant's split-K partial sums.
pub fn split_k_reduction(variant: &Variant) -> &'static RawKernel {
    fn of<F>() -> &'static RawKernel
    where
        split_k::matmul_reduce_splits: Kernel<(Problem,), (F,)>,
    {
        split_k::matmul_reduce_splits::kernel()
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

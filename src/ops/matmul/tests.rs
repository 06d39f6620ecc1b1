//! The chooser's answers for several cards, and what the kernels' PTX must keep.

use cuprum_kernels::matmul::{TileGrid, Triangle};

use super::choose::{Choice, Question};
use super::cost::{Model, Size};
use super::hardware::Hardware;
use super::stack::Side;
use super::variant::{Cut, Family, Inputs, SplitK, Variant};
use super::{Precision, catalog};
use crate::DType::{self, BF16, F16, F32, F64, U32};
use crate::backend::cuda::Arch;
use crate::runtime::kernels::find_ptx;

const fn card(
    arch: Arch,
    multiprocessors: usize,
    kib: [usize; 2],
    f64_slowdown: usize,
) -> Hardware {
    let (shared_per_block, shared_per_multiprocessor) = (kib[0] << 10, kib[1] << 10);
    Hardware { arch, multiprocessors, shared_per_block, shared_per_multiprocessor, f64_slowdown }
}

const H100: Hardware = Hardware::H100;
const H20: Hardware = card(Arch::Sm90a, 78, [227, 228], 64);
const A100: Hardware = card(Arch::Sm80, 108, [163, 164], 2);
const RTX_4090: Hardware = card(Arch::Sm80, 128, [99, 100], 64);
const T4: Hardware = card(Arch::Sm70, 40, [64, 64], 32);
const CARDS: [Hardware; 5] = [H100, H20, A100, RTX_4090, T4];

/// About contiguous, row-major matrices.
fn question(hardware: Hardware, dtype: DType, [batches, m, n, k]: [usize; 4]) -> Question {
    let side = |lines, k_major, row: usize| {
        let (quads, aligned) = (row.is_multiple_of(4), (row * dtype.size()).is_multiple_of(16));
        let contiguous = (row * dtype.size()).is_multiple_of(4);
        let alignment = 1 << ((row * dtype.size()) | 128).trailing_zeros();
        Side { lines, matrices: batches, k_major, contiguous, quads, aligned, alignment }
    };
    let b = if n == 1 { side(1, true, k) } else { side(n, false, n) };
    let size = Size { batches, a: side(m, true, k), b, k, reads_c: false, triangle: None };
    Question { size, dtype, precision: Precision::Full, hardware }
}

fn choose(hardware: Hardware, dtype: DType, [m, n, k]: [usize; 3]) -> Choice {
    question(hardware, dtype, [1, m, n, k]).choose()
}

/// Seeded questions of every kind, for one card.
fn questions(hardware: Hardware) -> impl Iterator<Item = Question> {
    let sides = [1, 3, 16, 100, 512, 1001, 8192];
    (0..7usize.pow(3)).map(move |i| {
        let shape = [[1, 1, 50][i % 3], sides[i % 7], sides[i / 7 % 7], sides[i / 49]];
        question(hardware, [F64, F32, BF16, U32, F32][i % 5], shape)
    })
}

#[test]
fn a_last_wave_of_few_tiles_is_split() {
    let choice = choose(H100, F64, [128 * 19, 128 * 14, 20_000]);
    assert!(choice.split != SplitK::Even(1) && choice.whole_tiles == 264, "{choice:?}");
}

#[test]
fn a_last_wave_of_most_blocks_gives_the_others_short_parts() {
    let choice = choose(H100, F64, [128 * 26, 128 * 14, 20_000]);
    assert_eq!((choice.whole_tiles, choice.split), (264, SplitK::Uneven(4)));
    let cut = choice.variant.cut(20_000, choice.split);
    assert_eq!(cut, Cut { first: 16_048, others: 3952, parts: 2 });
}

#[test]
fn large_products_get_each_cards_large_tiles() {
    let kernel = |hardware, dtype| {
        let variant = choose(hardware, dtype, [6000, 7000, 5000]).variant;
        (variant.family, variant.tile)
    };
    assert_eq!(kernel(H100, BF16), (Family::Tma, [128, 256, 64]));
    assert_eq!(kernel(A100, BF16), (Family::CpAsync, [128, 128, 64]));
    assert_eq!(kernel(RTX_4090, F16), (Family::CpAsync, [128, 128, 64]));
    assert_eq!(kernel(A100, F64).0, Family::CpAsync);
    assert_eq!(kernel(A100, F32).0, Family::Simt);
    assert!([F64, F32, F16].iter().all(|&dtype| kernel(T4, dtype).0 == Family::Simt));
}

#[test]
fn deep_products_are_split_and_thin_ones_lie_down() {
    let deep = choose(H100, F64, [100, 100, 100_000]);
    assert!(matches!(deep.split, SplitK::Even(9..)), "{deep:?}");
    let tall = choose(H100, F64, [10_000, 14, 10_000]);
    assert!(tall.swapped && tall.variant.tile[0] == 16, "{tall:?}");
}

#[test]
fn no_card_leaves_tiles_nearly_empty() {
    let shapes = [[1, 1 << 22, 3, 3], [1, 1 << 20, 8, 8], [50_000, 8, 8, 8], [1, 3000, 1, 3000]];
    for hardware in CARDS {
        for (dtype, shape) in shapes.iter().flat_map(|&it| [(F32, it), (F16, it), (U32, it)]) {
            let choice = question(hardware, dtype, shape).choose();
            assert!(choice.variant.tile[0] <= 16, "{hardware:?} {dtype} {shape:?}: {choice:?}");
        }
        for rows in [1, 16] {
            let choice = choose(hardware, F32, [rows, 9000, 9000]);
            assert!(choice.variant.tile[0] <= 16, "{hardware:?}, {rows} rows: {choice:?}");
        }
    }
}

#[test]
fn without_tensor_cores_one_row_is_not_padded_to_a_tile() {
    let card = Hardware { arch: Arch::Sm80, ..H100 };
    let (one, many) = (choose(card, F32, [1, 8192, 8192]), choose(card, F32, [16, 8192, 8192]));
    assert_eq!((one.variant.family, one.split), (Family::Direct, SplitK::Even(32)));
    assert_eq!(many.variant.family, Family::CpAsync);
    assert_eq!(choose(H100, F32, [1, 8192, 8192]).variant.family, Family::CpAsync);
}

#[test]
fn misaligned_rows_are_loaded_as_seldom_as_can_be() {
    let Choice { variant, split, .. } = choose(H100, BF16, [3000, 200, 5000]);
    assert_eq!((variant.tile, variant.cluster(), split), ([128, 256, 64], 2, SplitK::Even(5)));
}

#[test]
fn the_direct_kernel_takes_short_sides() {
    let cases =
        [(F32, [1, 1_000_000, 16, 16]), (F32, [1, 2000, 1, 2000]), (F16, [262_144, 16, 16, 16])];
    for (dtype, shape) in cases {
        assert_eq!(question(H100, dtype, shape).choose().variant.family, Family::Direct);
    }
}

#[test]
fn a_small_product_still_fills_the_card() {
    let variant = choose(H100, F64, [448, 576, 500]).variant;
    assert!(variant.tiles(448, 576, None).count() > 100, "{variant:?}");
}

#[test]
fn inputs_are_changed_only_as_the_precision_allows() {
    let inputs = |k, precision| {
        Question { precision, ..question(H100, F32, [1, 5000, 5000, k]) }.choose().variant.inputs
    };
    assert_eq!(inputs(5000, Precision::Full), Inputs::Bf16x3);
    assert_eq!(inputs(64, Precision::Full), Inputs::Exact);
    assert_eq!(inputs(5000, Precision::Plain), Inputs::Exact);
    assert_eq!(inputs(5000, Precision::Tf32), Inputs::Tf32);
}

#[test]
fn a_card_gets_only_what_it_can_run() {
    for question in CARDS.into_iter().flat_map(questions) {
        let (variant, hardware) = (question.choose().variant, question.hardware);
        assert!(
            variant.arch <= hardware.arch && variant.shared_bytes() <= hardware.shared_per_block
        );
    }
    assert_eq!(choose(H100, BF16, [2, 2, 1 << 32]).variant.family, Family::Simt);
}

#[test]
fn every_kernel_fits_the_smallest_card_of_its_kind() {
    let count = |dtype, hardware| catalog::usable(dtype, Precision::Tf32, hardware).count();
    for (dtype, small) in [F64, F32, F16].into_iter().flat_map(|it| [(it, RTX_4090), (it, T4)]) {
        assert_eq!(count(dtype, small), count(dtype, Hardware { arch: small.arch, ..H100 }));
    }
}

#[test]
fn resident_blocks_are_the_cards_own() {
    let large = choose(A100, BF16, [6000, 7000, 5000]).variant;
    assert_eq!([H100, A100, RTX_4090].map(|card| large.resident(card)), [2, 1, 1]);
    let size = question(RTX_4090, BF16, [1, 128 * 13, 128 * 10, 5000]).size;
    assert_eq!(Model::new(large, size, false, RTX_4090).whole_tiles, 128);
}

#[test]
fn f32_is_summed_in_f64_only_where_that_is_fast() {
    let in_f64 = |hardware| {
        let singles = questions(hardware).filter(|question| question.dtype == F32);
        singles.filter(|question| question.choose().variant.sum == F64).count()
    };
    assert!(in_f64(H100) > 10);
    assert_eq!(in_f64(H20), 0);
    assert_eq!((catalog::fallback(H100).sum, catalog::fallback(H20).sum), (F64, F32));
}

#[test]
fn skipping_hopeless_choices_changes_no_answer() {
    for question in CARDS.into_iter().flat_map(questions) {
        let (chosen, mut least, mut its) = (question.choose(), f64::INFINITY, f64::NAN);
        let key = |choice: Choice| (choice.variant.name(), choice.split, choice.swapped);
        question.weigh(|choice, cycles| {
            least = least.min(cycles);
            its = if key(choice) == key(chosen) { cycles } else { its };
            f64::INFINITY
        });
        assert_eq!(its, least);
    }
}

#[test]
fn a_triangle_gets_a_kernel_that_skips_the_rest() {
    for (hardware, dtype) in CARDS.into_iter().flat_map(|card| [(card, F64), (card, F32)]) {
        for k in [128, 512] {
            let mut question = question(hardware, dtype, [1, 8000, 8000, k]);
            (question.size.reads_c, question.size.triangle) = (true, Some(Triangle::Lower));
            let tiles = |triangle| question.choose().variant.tiles(8000, 8000, triangle).count();
            assert!(
                tiles(question.size.triangle) * 19 < tiles(None) * 10,
                "{hardware:?} {dtype} {k}"
            );
        }
    }
}

#[test]
fn a_grid_has_each_needed_tile_once() {
    for (down, across) in (1..40).flat_map(|down| [1, 2, 17, 34, 35].map(|across| (down, across))) {
        for triangle in [None, Some(Triangle::Lower), Some(Triangle::Upper)] {
            let grid = TileGrid::new(down, across, triangle);
            let mut found: Vec<_> = (0..grid.count() as u32).map(|tile| grid.place(tile)).collect();
            found.sort_unstable();
            let all = (0..down).flat_map(|row| (0..across).map(move |column| (row, column)));
            let needed = all.filter(|(row, column)| match triangle {
                None => true,
                Some(Triangle::Lower) => row >= column,
                Some(Triangle::Upper) => row <= column,
            });
            assert!(needed.eq(found), "{down} by {across}, {triangle:?}");
        }
    }
}

/// The PTX of a kernel, unless this build has none.
fn ptx(variant: &Variant) -> Option<String> {
    find_ptx(&variant.build(true, false).0.entry).ok()
}

#[test]
fn kernels_that_sum_in_f32_have_no_f64_instruction() {
    let variants = [F32, F16].into_iter().flat_map(|it| catalog::usable(it, Precision::Full, A100));
    for variant in variants {
        assert!(!ptx(variant).is_some_and(|ptx| ptx.contains(".f64")), "{}", variant.name());
    }
}

#[test]
fn the_f64_producer_fences_before_it_refills_a_stage() {
    let Some(ptx) = ptx(choose(H100, F64, [8192; 3]).variant) else { return };
    let (before, _) = ptx.split_once("mbarrier.arrive.expect_tx").expect("it has a producer");
    let (_, since) = before.rsplit_once("mbarrier.try_wait").expect("that waits for the stage");
    assert!(since.contains("fence.proxy.async"), "{since}");
}

//! The GPU's kernels on the CPU device, against the CPU's own routes. The suite checks those against
//! references.

use cuprum_kernels::sort::onesweep::tile_len;

use super::onesweep::Reach;
use super::rows::{Direction, Outputs, Rows};
use crate::array::Untyped;
use crate::{Array, DType, Device, Result, Rng};

/// Rows of random bits under `mask`, which makes ties, and bytes that need no pass.
fn rows(dtype: DType, shape: [usize; 2], mask: u64, direction: Direction) -> Result<Rows> {
    let bits = Rng::new(mask)?.integers::<u64>(shape, ..)?.try_bitand(mask)?;
    let elements = match dtype.size() {
        1 => bits.cast::<u8>()?.raw,
        2 => bits.cast::<u16>()?.raw,
        4 => bits.cast::<u32>()?.raw,
        _ => bits.raw,
    };
    Rows::along(&Untyped { dtype, ..elements }, &[1], direction)
}

fn bytes(array: &Untyped) -> Result<Vec<u8>> {
    let packed = array.copy()?;
    let layout = crate::array::Layout::contiguous(&[packed.layout.len() * packed.dtype.size()])?;
    Array::<u8>::from_raw(Untyped { dtype: DType::U8, ..packed.view(layout) }).to_vec()
}

/// The bytes of the values and of the indices that `sort` writes.
fn outcome(
    rows: &Rows,
    wants_values: bool,
    sort: impl Fn(Outputs<'_>) -> Result<()>,
) -> Result<[Vec<u8>; 2]> {
    let values = rows.per_row(rows.dtype(), rows.len())?;
    let indices = rows.per_row(DType::U64, rows.len())?;
    sort(Outputs { values: wants_values.then_some(&values), indices: Some(&indices) })?;
    Ok([bytes(&values)?, bytes(&indices)?])
}

fn kernels(rows: &Rows) -> Rows {
    Rows { by_kernels: true, ..rows.clone() }
}

fn check_sorts(cases: &[(DType, [usize; 2], u64)]) -> Result<()> {
    Device::cpu().scope(|| {
        for (i, &(dtype, shape, mask)) in cases.iter().enumerate() {
            let rows =
                rows(dtype, shape, mask, [Direction::Ascending, Direction::Descending][i % 2])?;
            let found = outcome(&rows, i % 3 > 0, |outputs| kernels(&rows).sort(outputs))?;
            let expected = outcome(&rows, i % 3 > 0, |outputs| rows.sort(outputs))?;
            assert!(found == expected, "{dtype} of shape {shape:?} under {mask:#x}");
        }
        Ok(())
    })
}

#[test]
fn sanitize_each_sort() -> Result<()> {
    check_sorts(&[
        (DType::F32, [40, 27], !0),
        (DType::F16, [3, 130], 0x8003),
        (DType::U32, [1, tile_len(4) + 9], 0xff00),
    ])
}

#[test]
fn the_sorts_agree_with_the_cpus() -> Result<()> {
    check_sorts(&[
        (DType::U8, [700, 1], !0),
        (DType::U8, [90, 96], 0x83),
        (DType::I64, [300, 7], 1 << 63 | 1),
        (DType::BF16, [45, 97], 0xff81),
        (DType::F64, [3, 1500], 0xfff0_0000_0000_0100),
        (DType::I32, [1, 4096], !0),
        (DType::F32, [5, 1000], 0),
        (DType::Bool, [2, 4097], 1),
        (DType::F16, [2, 6145], !0),
        (DType::F32, [1, 13_000], 0xff80_ff01),
        (DType::I32, [1, 2 * tile_len(4)], 0),
        (DType::F64, [1, 9000], 0xfff0_0000_0100_0001),
    ])
}

#[test]
fn sanitize_the_network() -> Result<()> {
    let cases = [
        (DType::F32, [70, 64], !0),
        (DType::F32, [5, 33], 0x8000_0001),
        (DType::F16, [260, 9], 0xfc01),
        (DType::BF16, [2, 512], 0x8000),
        (DType::BF16, [3, 300], 0xff81),
        (DType::F64, [4, 97], 0xc000_0000_0000_0001),
        (DType::U8, [9, 17], 0xff),
        (DType::I64, [3, 16], !0),
    ];
    Device::cpu().scope(|| {
        for (dtype, shape, mask) in cases {
            for direction in [Direction::Ascending, Direction::Descending] {
                let rows = rows(dtype, shape, mask, direction)?;
                let (found, expected) = (kernels(&rows).sorted()?, rows.sorted()?);
                assert!(bytes(&found)? == bytes(&expected)?, "{dtype} of shape {shape:?}");
            }
        }
        Ok(())
    })
}

#[test]
fn counts_and_indices_beyond_32_bits_are_carried() -> Result<()> {
    Device::cpu().scope(|| {
        let rows = rows(DType::U64, [2, 4 * tile_len(8) + 5], 0x0300_00ff, Direction::Ascending)?;
        let reach = Reach { portion_bits: 1, index_halves: 2 };
        let found = outcome(&rows, true, |outputs| rows.onesweep(outputs, reach))?;
        assert!(found == outcome(&rows, true, |outputs| rows.sort(outputs))?);
        Ok(())
    })
}

#[test]
fn sanitize_selection() -> Result<()> {
    let cases = [
        (DType::U8, [2, 2100], 0x0f, 2099),
        (DType::F16, [1, 17_000], 0xbfff, 0),
        (DType::I32, [2, 9000], !0, 4499),
        (DType::U64, [1, 3000], 0xff00_0000_00f0_0001, 1000),
    ];
    Device::cpu().scope(|| {
        for (dtype, shape, mask, rank) in cases {
            let rows = rows(dtype, shape, mask, Direction::Ascending)?;
            let picked = |rows: &Rows| -> Result<Vec<_>> {
                let (picks, columns) = rows.neighbours(rank)?;
                let column = |at| bytes(&picks.view(picks.layout.narrowed(1, at..at + 1)));
                columns.into_iter().map(column).collect()
            };
            assert_eq!(picked(&kernels(&rows))?, picked(&rows)?, "{dtype} of shape {shape:?}");
        }
        Ok(())
    })
}

#[test]
fn narrowing_by_groups_agrees_with_a_sort() -> Result<()> {
    let cases = [(DType::F32, [2, 4500], !0, 3), (DType::U8, [1, 70_001], 0x11, 1)];
    Device::cpu().scope(|| {
        for (dtype, shape, mask, k) in cases {
            let rows = rows(dtype, shape, mask, Direction::Descending)?;
            let all = rows.argsorted()?;
            let expected = bytes(&all.view(all.layout.narrowed(1, 0..k)))?;
            assert_eq!(bytes(&kernels(&rows).first(k)?)?, expected, "{dtype} of shape {shape:?}");
        }
        Ok(())
    })
}

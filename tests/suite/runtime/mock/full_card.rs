//! Results can be read from a card that has no room for a copy, or even for a stream.

use cuprum::ErrorKind::OutOfMemory;
use cuprum::{Array, Device, Result, Stream, s};

use super::calls;
use crate::isolated::on_mock;
use crate::refusal::assert_fails;
use crate::runtime::driver;

const ROWS: usize = 40;
const COLUMNS: usize = 50;

fn free_bytes() -> Result<usize> {
    Ok(Device::current()?.memory_usage()?.free.unwrap())
}

/// Runs `read` on a matrix that counts from 0, once arrays have filled the card and once another
/// library has, which the pool cannot know.
fn on_a_full_card(read: impl Fn(&Array<u32>) -> Result<()>) {
    for filler in ["arrays", "another library"] {
        let settings = [("MOCK_MEMORY", "4000000"), ("MOCK_STREAM_BYTES", "4096")];
        // The last variable only tells the two children apart.
        on_mock(&[&settings[..], &[("FILLER", filler)]].concat(), || {
            let matrix = Array::arange(ROWS * COLUMNS)?.reshape([ROWS, COLUMNS])?;
            let (bytes, mut arrays) = (free_bytes()?, Vec::new());
            if filler == "arrays" {
                arrays.push(Array::<u8>::empty([bytes])?);
                assert_fails(Stream::new(), OutOfMemory, &[]);
            } else {
                type Allocate = unsafe extern "C" fn(&mut usize, usize) -> u32;
                // SAFETY: the driver's signature, in the context that the query has made current.
                assert_eq!(unsafe { driver::<Allocate>("cuMemAlloc_v2")(&mut 0, bytes) }, 0);
            }
            read(&matrix)?;
            assert!(free_bytes()? == 0 && calls("cuMemcpyDtoH_v2") > 0);
            Ok(())
        });
    }
}

fn counted() -> Vec<u32> {
    (0..(ROWS * COLUMNS) as u32).collect()
}

fn transposed() -> Vec<u32> {
    (0..ROWS * COLUMNS).map(|i| (i % ROWS * COLUMNS + i / ROWS) as u32).collect()
}

fn saved(array: &Array<u32>) -> Result<Vec<u32>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rescued.npy");
    array.save_npy(&path)?;
    Device::cpu().scope(|| Array::load_npy(&path))?.to_vec()
}

#[test]
fn contiguous_results_can_be_read() {
    on_a_full_card(|matrix| {
        assert_eq!(matrix.get([2, 3])?, 103);
        assert_eq!(matrix.to_vec()?, counted());
        assert_eq!(matrix.to(&Device::cpu())?.to_vec()?, counted());
        assert_eq!(saved(matrix)?, counted());
        Ok(())
    });
}

#[test]
fn strided_results_can_be_read() {
    on_a_full_card(|matrix| {
        assert_eq!(matrix.t().to_vec()?, transposed());
        assert_eq!(matrix.t().to(&Device::cpu())?.to_vec()?, transposed());
        assert_eq!(matrix.t().get([3, 2])?, 103);
        let corner = matrix.slice(s![1..3;-1, 4..9;2])?;
        assert_eq!(corner.to_string(), "[[104, 106, 108],\n [ 54,  56,  58]]");
        assert_eq!(matrix.slice(s![1, ..2])?.broadcast_to([2, 2])?.to_vec()?, [50, 51, 50, 51]);
        Ok(())
    });
}

#[test]
fn a_strided_result_can_be_saved() {
    on_a_full_card(|matrix| {
        assert_eq!(saved(&matrix.t())?, transposed());
        Ok(())
    });
}

#[test]
fn a_long_result_can_be_printed() {
    on_a_full_card(|matrix| {
        let text = matrix.reshape([ROWS * COLUMNS])?.to_string();
        assert_eq!(text, "[   0,    1,    2, ..., 1997, 1998, 1999]");
        Ok(())
    });
}

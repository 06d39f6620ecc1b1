//! Rows of more than 2³² elements.

use cuprum::{Array, Result, s};

use crate::support::on_each_large_gpu;

const LEN: usize = (1 << 32) + 12_345;

/// Fives, but for a few elements at each end.
fn marked() -> Result<Array<u8>> {
    let x = Array::full([LEN], 5)?;
    for (at, value) in [(3, 9), (LEN - 7, 1), (LEN - 2, 200)] {
        x.slice(s![at..=at])?.assign(value)?;
    }
    Ok(x)
}

#[test]
fn counts_beyond_32_bits_are_kept() {
    on_each_large_gpu("9 GiB", || {
        let (x, ends) = (marked()?, [0, 1, LEN - 3, LEN - 2, LEN - 1].map(|at| at as u64));
        let sorted = x.sort(0)?;
        assert_eq!(sorted.take(&Array::from_slice(&ends)?, 0)?.to_vec()?, [1, 5, 5, 9, 200]);
        assert_eq!(sorted.sum()?.item()?, x.sum()?.item()?);
        assert_eq!(sorted.search_sorted(&Array::from_slice(&[9])?)?.item()?, ends[3]);
        assert_eq!(x.top_k(3, 0)?.1.to_vec()?, [ends[3], 3, 0]);
        assert_eq!([x.median()?.item()?, x.quantile(1.0)?.item()?], [5.0, 200.0]);
        Ok(())
    });
}

#[test]
fn indices_beyond_32_bits_are_kept() {
    on_each_large_gpu("37 GiB", || {
        let (order, last) = (marked()?.argsort(0)?, LEN as u64 - 1);
        assert_eq!(order.slice(s![..5])?.to_vec()?, [last - 6, 0, 1, 2, 4]);
        assert_eq!(order.slice(s![-4..])?.to_vec()?, [last - 2, last, 3, last - 1]);
        Ok(())
    });
}

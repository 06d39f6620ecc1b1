//! The tables that transforms read. Each is made on its first use, and kept by the runtime.

use cuprum_kernels::fft::chirp::{Chirp, THREADS, fft_chirp};
use cuprum_kernels::fft::{Circle, Point};

use super::passes::{Passes, Side};
use super::route::Stages;
use crate::array::types::component;
use crate::array::{Layout, Untyped};
use crate::engine::grid::launch_with;
use crate::engine::walk::instance;
use crate::runtime::tables::{self, Key};
use crate::{DType, Device, Grid, Result};

/// The table of `len` elements with this key, which `make` makes if there is none.
fn cached(key: Key, len: usize, make: impl FnOnce() -> Result<Untyped>) -> Result<Untyped> {
    let storage = tables::get_or_make(key, || Ok(make()?.storage))?;
    Ok(Untyped { storage, layout: Layout::contiguous(&[len])?, dtype: key.dtype })
}

/// These roots, rounded to the key's type and on its device.
fn upload(key: Key, roots: &[Point<f64>]) -> Result<Untyped> {
    let narrow: Vec<_> = roots.iter().map(|root| [root.re as f32, root.im as f32]).collect();
    let from =
        if key.dtype == DType::ComplexF32 { narrow.as_ptr().cast() } else { roots.as_ptr().cast() };
    // SAFETY: both lists have the layout of their complex type.
    unsafe { Untyped::from_host(key.device, key.dtype, &[roots.len()], from) }
}

/// For the field of that name in a [`Pass`](cuprum_kernels::fft::Pass).
pub fn twiddles(device: Device, dtype: DType, stages: Stages) -> Result<Untyped> {
    let key = Key { device, name: "twiddles", dtype, numbers: [stages.radices, 0] };
    cached(key, stages.len, || {
        let mut roots = vec![Point::real(1.0)];
        for radix in stages.radices() {
            let (done, circle) = (roots.len(), Circle::new((roots.len() * radix) as u32));
            // The first stage needs no twiddles, and gets the roots of its radix instead.
            let turn = |at: usize| if done == 1 { at } else { at / done * (at % done) };
            roots.extend((done..done * radix).map(|at| circle.root(turn(at) as u32)));
        }
        upload(key, &roots)
    })
}

/// Likewise, for real lines of `len`.
pub fn mirrored_roots(device: Device, dtype: DType, len: usize) -> Result<Untyped> {
    let key = Key { device, name: "mirrored roots", dtype, numbers: [len as u64, 0] };
    cached(key, len / 2, || {
        let (circle, half) = (Circle::new(len as u32), len as u32 / 2);
        upload(key, &Vec::from_iter((0..half).map(|mirror| circle.root((half - mirror) % half))))
    })
}

fn make_chirp(key: Key, len: usize, table_len: usize, sign: f64) -> Result<Untyped> {
    let table = Untyped::empty(key.device, key.dtype, &[table_len])?;
    let (output, circle) = (table.address(), Circle::new(2 * len as u32));
    let job = Chirp { output, circle, len: table_len as u32, sign };
    let kernel = instance!(fft_chirp, Chirp, component(key.dtype), [f32, f64]);
    let grid = Grid::covering(table_len, THREADS as usize);
    // SAFETY: the job describes exactly that table.
    unsafe { launch_with(key.device, kernel, grid, &job, &[table.overwrite()])? };
    Ok(table)
}

/// For Bluestein's algorithm on `len` points: the chirp that multiplies the input and the output,
/// and the conjugate spectrum of what they are convolved with by these passes.
pub fn bluestein(device: Device, passes: &Passes<'_>, len: usize) -> Result<[Untyped; 2]> {
    let key = Key { device, name: "chirp", dtype: passes.dtype, numbers: [len as u64, 0] };
    let make = || make_chirp(key, len, len, 1.0);
    // Where the two would evict each other, the one that is cheap to make is not kept.
    let both_fit = (len + passes.len()) * key.dtype.size() <= tables::MOST_BYTES;
    let chirp = if both_fit { cached(key, len, make)? } else { make()? };

    // Another division into passes would round differently.
    let (padded, first) = (passes.len(), passes.stages[0].len);
    let numbers = [len as u64, (padded as u64) << 32 | first as u64];
    let spectrum = cached(Key { name: "spectrum of a chirp", numbers, ..key }, padded, || {
        let filter = make_chirp(key, len, padded, -1.0)?;
        // This also normalises the convolution's inverse transform.
        let scale = [1.0, -1.0].map(|sign| sign / padded as f64);
        let passes = Passes { axis: 0, input_sign: 1.0, scale, spectrum: None, ..*passes };
        let spectrum = passes.scratch(&filter)?;
        // SAFETY: both are new, and one whole line.
        unsafe { passes.run(Side::new(&filter, 0), Side::new(&spectrum, 0))? };
        Ok(spectrum)
    })?;
    Ok([chirp, spectrum])
}

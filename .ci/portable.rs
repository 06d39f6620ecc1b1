//! A short walk through the manual, for `.ci/systems`. Each result is checked against a plain
//! formula, and those that have the same bits on every device are saved to be compared.

use cuda_std::prelude::*;
use cuprum::{
    Array, ArrayFile, Axes, ErrorKind, Graph, Grid, NamedArrays, Result, Rng, Stream, fft, linalg,
};

fn main() -> Result<()> {
    let mut rng = Rng::new(1)?;
    let x = rng.normal::<f32>([37, 300])?;
    let maths = (x.sin()? * x.exp()? + x.erf()?) * x.tanh()? + x.abs()?.sqrt()?;
    let wide = x.cast::<f64>()?.abs()?.pow(1.7)?.ln_1p()?.cumsum_axis(1)?;
    let halves = (x.cast::<f16>()? * f16::from_f32(0.3)).t().copy()?;
    let bytes = (&x * 100.0).cast::<i8>()?;
    let (graph, softmax) = Graph::capture(|| {
        let powers = (&x - x.max_axis(Axes::keep(1))?).exp()?;
        powers.try_div(powers.sum_axis(Axes::keep(1))?)
    })?;
    graph.launch()?;
    assert!(softmax.sum_axis(1)?.allclose(1.0, 1e-5, 0.0)?);
    let (order, spread) = (bytes.argsort(1)?, x.std_axis(0, 1)?);

    let arrays = NamedArrays::new().with("maths", &maths).with("wide", &wide);
    let arrays = arrays.with("halves", &halves).with("softmax", &softmax);
    arrays.with("order", &order).with("spread", &spread).save_npz("same-bits.npz")?;

    sorts(&x)?;
    transforms(&x)?;
    solves(&mut rng)?;
    files(&x)?;
    threads()?;
    faults()?;
    println!("Validation PASSED");
    Ok(())
}

fn sorts(x: &Array<f32>) -> Result<()> {
    let mut expected = x.to_vec()?;
    expected.sort_by(f32::total_cmp);
    assert_eq!(x.flatten()?.sort(0)?.to_vec()?, expected);
    Ok(())
}

fn transforms(x: &Array<f32>) -> Result<()> {
    let spectrum = fft::rfft(x, [0, 1])?;
    assert!((spectrum.get([0, 0])?.re - x.to_vec()?.iter().sum::<f32>()).abs() < 1e-2);
    assert!(fft::irfft(&spectrum, ..)?.allclose(x, 0.0, 1e-4)?);
    Ok(())
}

fn solves(rng: &mut Rng) -> Result<()> {
    let (a, b) = (rng.normal::<f64>([70, 70])?, rng.normal::<f64>([70])?);
    assert!(a.matmul(&linalg::solve(&a, &b)?)?.allclose(&b, 0.0, 1e-9)?);
    let (u, s, vt) = linalg::svd(&a)?;
    assert!((&u * &s).matmul(&vt)?.allclose(&a, 0.0, 1e-9)?);
    Ok(())
}

fn files(x: &Array<f32>) -> Result<()> {
    // The second save replaces the first.
    let name = "a name with blanks and \u{e9}.safetensors";
    NamedArrays::new().with("x", x).save_safetensors(name)?;
    NamedArrays::new().with("x", &x.t()).save_safetensors(name)?;
    assert_eq!(ArrayFile::open(name)?.read::<f32>("x")?.to_vec()?, x.t().to_vec()?);

    NamedArrays::new().with("x", x).save_npz_compressed("x.npz")?;
    assert_eq!(ArrayFile::open("x.npz")?.read::<f32>("x")?.to_vec()?, x.to_vec()?);
    x.save_npy("x.npy")?;
    assert_eq!(Array::<f32>::load_npy("x.npy")?.to_vec()?, x.to_vec()?);
    x.save_npy(if cfg!(windows) { "NUL" } else { "/dev/null" })?;
    for refused in [".", "folder/", "absent/x.npy"] {
        assert_eq!(x.save_npy(refused).unwrap_err().kind(), ErrorKind::Io, "{refused}");
    }
    Ok(())
}

fn threads() -> Result<()> {
    let total = Array::<u32>::zeros([1000])?;
    let count = || {
        let mut total = total.clone();
        Stream::new()?.scope(|| (0..50).try_for_each(|_| total.try_add_assign(1)))
    };
    std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(count)).into_iter().try_for_each(|it| it.join().unwrap())
    })?;
    assert_eq!(total.to_vec()?, [200; 1000]);
    Ok(())
}

/// Each thread waits on a fiber, and then one of them panics.
#[kernel]
unsafe fn fails_after_a_barrier(values: &[u32]) {
    thread::sync_threads();
    assert!(values[thread::thread_idx_x() as usize] == 0);
}

fn faults() -> Result<()> {
    let values = Array::<u32>::zeros([1000])?;
    // SAFETY: the kernel writes nothing.
    let launch = |threads: usize| unsafe {
        cuprum::launch(fails_after_a_barrier, Grid::new(2, threads), (&values,))
    };
    let fault = launch(1024).unwrap_err();
    assert!(fault.kind() == ErrorKind::Fault && fault.to_string().contains("1000"), "{fault}");
    launch(1000)
}

//! Views, lists of axes, lengths and norms.

use cuprum::fft::{self, Norm, Transform};
use cuprum::{Array, Complex, Result, s};
use fastrand::Rng;

use super::{Means, Wide};
use crate::numpy::Cases;
use crate::support::{random_shape, random_view};

const TOLERANCE: f64 = 1e-10;

/// NumPy has the Hermitian transforms along one axis only.
const HERMITIAN: &str = "
opposite = {'backward': 'forward', 'ortho': 'ortho', 'forward': 'backward'}
np.fft.hfftn = lambda x, s, axes, norm, np=np, o=opposite: np.fft.irfftn(x.conj(), s, axes, o[norm])
np.fft.ihfftn = lambda x, s, axes, norm, np=np, o=opposite: np.fft.rfftn(x, s, axes, o[norm]).conj()";

fn all_transforms(cases: &mut Cases, rng: &mut Rng, x: &Array<f64>, z: &Array<Wide>) -> Result<()> {
    let shape = x.shape();
    let mut axes: Vec<usize> = (0..shape.len()).collect();
    rng.shuffle(&mut axes);
    axes.truncate(rng.usize(1..=axes.len().min(3)));
    let resized = |&axis: &usize| match rng.u8(..3) {
        0 => rng.usize(1..=shape[axis] + 20),
        _ => shape[axis],
    };
    let lengths: Vec<usize> = axes.iter().map(resized).collect();
    let norm = [Norm::Backward, Norm::Ortho, Norm::Forward][rng.usize(..3)];
    let means = [Means::Default, Means::Kernels, Means::Kernels, Means::TinyBlocks][rng.usize(..4)];
    let (mut along, mut given) =
        (means.of(Transform::along(&axes[..]).norm(norm)), "None".to_owned());
    if rng.bool() || shape[axes[axes.len() - 1]] == 1 {
        (along, given) = (along.lengths(&lengths), format!("{lengths:?}"));
    }
    let call = |name: &str, of: &str| {
        format!("np.fft.{name}n({of}, {given}, {axes:?}, '{norm:?}'.lower())")
    };
    cases.given("x", x)?;
    cases.given("z", z)?;
    cases.close(&fft::fft(z, along.clone())?, &call("fft", "z"), TOLERANCE)?;
    cases.close(&fft::ifft(z, along.clone())?, &call("ifft", "z"), TOLERANCE)?;
    cases.close(&fft::rfft(x, along.clone())?, &call("rfft", "x"), TOLERANCE)?;
    cases.close(&fft::irfft(z, along.clone())?, &call("irfft", "z"), TOLERANCE)?;
    cases.close(&fft::hfft(z, along.clone())?, &call("hfft", "z"), TOLERANCE)?;
    cases.close(&fft::ihfft(x, along)?, &call("ihfft", "x"), TOLERANCE)?;
    cases.equal(z, "z # is unchanged")?;
    cases.equal(&fft::fftshift(z, &axes[..])?, &format!("np.fft.fftshift(z, {axes:?})"))?;
    cases.equal(&fft::ifftshift(x, &axes[..])?, &format!("np.fft.ifftshift(x, {axes:?})"))
}

#[test]
fn transforms_of_views_match_numpy() {
    Cases::check(|cases| {
        let rng = &mut Rng::with_seed(15);
        cases.run(HERMITIAN);
        for _ in 0..60 {
            let mut shape = random_shape(rng, 3, 1200);
            shape.insert(rng.usize(..=shape.len()), rng.usize(1..7));
            let (x, _) = random_view(rng, &shape, |rng| rng.f64() - 0.5)?;
            let (z, _) = random_view(rng, &shape, |rng| Complex::new(rng.f64(), -rng.f64()))?;
            all_transforms(cases, rng, &x, &z)?;
        }

        let x = Array::<f64>::random([3; 8], 1)?;
        let z = Array::from_parts(&x, &x.t())?;
        let (every_other, row) = (s![..;2, ..;2, ..;2, ..;2, ..;2, ..;2, ..;2, ..], [3, 64]);
        let (line, points) = (x.flatten()?.slice(s![1..65])?, z.flatten()?.slice(s![1..65])?);
        let odd_views = [
            (x.slice(every_other)?, z.slice(every_other)?),
            (line.broadcast_to(row)?, points.broadcast_to(row)?),
            (line.broadcast_to(row)?.t(), points.broadcast_to(row)?.t()),
            (line.windows(32, 0)?, points.windows(32, 0)?),
            (
                z.imag().slice(s![.., .., 0, 0, 0, 0, 0, ..])?,
                z.slice(s![.., .., 0, 0, 0, 0, 0, ..])?,
            ),
        ];
        (0..3).flat_map(|_| &odd_views).try_for_each(|(x, z)| all_transforms(cases, rng, x, z))
    });
}

#[test]
fn edge_cases_and_frequencies_match_numpy() {
    Cases::check(|cases| {
        let x = Array::<f64>::random([5, 6], 1)?;
        let z = Array::from_parts(&x, 0.5)?;
        cases.given("x", &x)?;
        cases.given("z", &z)?;
        cases.close(&fft::fft(&z, ..)?, "np.fft.fftn(z)", TOLERANCE)?;
        cases.close(&fft::hfft(&z, -1)?, "np.fft.hfft(z)", TOLERANCE)?;
        cases.close(&fft::ihfft(&x, -2)?, "np.fft.ihfft(x, axis=0)", TOLERANCE)?;
        cases.equal(&fft::fft(&z, [])?, "z")?;
        cases
            .equal(&fft::fftshift(&x.cast::<u8>()?, ..)?, "np.fft.fftshift(x.astype(np.uint8))")?;
        cases.equal(&fft::rfft(&x.slice(s![..0, ..])?, 1)?, "np.fft.rfft(x[:0])")?;
        cases.equal(&fft::irfft(&z.slice(s![..0, ..])?, 1)?, "np.fft.irfft(z[:0])")?;
        let padded = fft::fft(&z.slice(s![.., ..0])?, Transform::along(1).lengths([4]))?;
        cases.equal(&padded, "np.zeros((5, 4), complex)")?;

        // What is ignored cannot spoil the rest, along either axis.
        let spoilt = z.copy()?;
        spoilt.imag().slice(s![.., ..;5])?.assign(f64::NAN)?;
        for means in [Means::Default, Means::Kernels] {
            let along = |axis: usize| means.of(axis.into());
            cases.close(&fft::irfft(&spoilt, along(1))?, "np.fft.irfft(z)", TOLERANCE)?;
            cases.close(&fft::irfft(&spoilt.t(), along(0))?, "np.fft.irfft(z).T", TOLERANCE)?;
        }
        let spoilt = x.copy()?;
        spoilt.slice(s![1, 2])?.assign(f64::NAN)?;
        let odd = Means::Kernels.of(Transform::along(1).lengths([5]));
        let others = fft::rfft(&spoilt, odd)?.slice(s![..;2, ..])?;
        cases.close(&others, "np.fft.rfft(x[::2], 5)", TOLERANCE)?;

        for (n, spacing) in [(1, 1.0), (2, 0.5), (7, 0.1), (64, -3.0)] {
            let arguments = format!("({n}, {spacing:?})");
            cases
                .equal(&fft::fftfreq::<f64>(n, spacing)?, &format!("np.fft.fftfreq{arguments}"))?;
            let expected = format!("np.fft.rfftfreq{arguments}.astype(np.float32)");
            cases.equal(&fft::rfftfreq::<f32>(n, spacing)?, &expected)?;
        }
        Ok(())
    });
}

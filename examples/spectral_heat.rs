//! Solves the heat equation and Poisson's on a periodic square by Fourier transforms, and checks
//! both against their closed forms: `cargo run --example spectral-heat`.

use std::error::Error;
use std::f64::consts::TAU;

use cuprum::{Array, Graph, Result, fft};

/// The points along each side of the unit square. Any number works, a prime too.
const SIDE: usize = 300;
const DIFFUSIVITY: f64 = 0.01;
const TIME_STEP: f64 = 0.005;
const STEPS: usize = 20;

/// The variance of the hot spot at first. It stays far narrower than the square.
const VARIANCE: f64 = 1e-3;

/// A unit of heat in the middle of the square, spread as a Gaussian, and its Laplacian.
fn hot_spot(variance: f64) -> Result<(Array<f64>, Array<f64>)> {
    let squares = (Array::<f64>::arange(SIDE)? / SIDE as f64 - 0.5).pow2()?;
    let exponent = (squares.insert_axis(1)? + &squares) / (2.0 * variance);
    let heat = (-&exponent).exp()? / (TAU * variance);
    let laplacian = &heat * (exponent - 1.0) * (2.0 / variance);
    Ok((heat, laplacian))
}

fn relative_error(found: &Array<f64>, exact: &Array<f64>) -> Result<f64> {
    Ok((found - exact).norm()?.item()? / exact.norm()?.item()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    // The Laplacian multiplies each bin by minus its squared wave number.
    let spacing = 1.0 / SIDE as f64;
    let (down, across) = (fft::fftfreq::<f64>(SIDE, spacing)?, fft::rfftfreq(SIDE, spacing)?);
    let eigenvalues = (down.pow2()?.insert_axis(1)? + across.pow2()?) * -(TAU * TAU);
    let back = fft::Transform::along(..).lengths([SIDE, SIDE]);

    // So each bin of the temperature decays at its own rate. One step is captured as a graph.
    let (mut heat, source) = hot_spot(VARIANCE)?;
    let decay = (&eigenvalues * (DIFFUSIVITY * TIME_STEP)).exp()?;
    let (step, ()) = Graph::capture(|| {
        let spectrum = fft::rfft(&heat, ..)?.scale(&decay)?;
        heat.assign(&fft::irfft(&spectrum, back.clone())?)
    })?;
    (0..STEPS).try_for_each(|_| step.launch())?;
    let (exact, _) = hot_spot(VARIANCE + 2.0 * DIFFUSIVITY * TIME_STEP * STEPS as f64)?;
    let heat_error = relative_error(&heat, &exact)?;

    // Dividing instead solves Poisson's equation, up to the mean, whose bin is left out.
    let inverses = eigenvalues.eq(0.0)?.select(0.0, &eigenvalues.recip()?)?;
    let potential = fft::irfft(&fft::rfft(&source, ..)?.scale(&inverses)?, back)?;
    let (exact, _) = hot_spot(VARIANCE)?;
    let poisson_error = relative_error(&potential, &(&exact - exact.mean()?))?;

    println!(
        "{SIDE}x{SIDE} points on {}: relative errors {heat_error:.1e} after {STEPS} steps of heat, {poisson_error:.1e} for Poisson",
        heat.device()
    );
    match heat_error < 1e-12 && poisson_error < 1e-12 {
        true => Ok(()),
        false => Err("a solution differs from its closed form".into()),
    }
}

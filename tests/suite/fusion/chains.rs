//! Array code that several tests fuse, written as a user would.

use cuprum::{Array, Axes, Result};

pub fn pipeline(a: &Array<f32>, b: &Array<f32>, c: &Array<f32>) -> Array<f32> {
    (a + b) * c - a
}

/// The normal distribution function, by the usual approximation with `tanh`.
fn normal(x: &Array<f32>) -> Result<Array<f32>> {
    Ok((((x + x * x * x * 0.044_715) * 0.797_884_6).tanh()? + 1.0) * 0.5)
}

/// The prices of calls and of puts.
pub fn black_scholes(
    spot: &Array<f32>,
    strike: &Array<f32>,
    years: &Array<f32>,
) -> Result<[Array<f32>; 2]> {
    let (rate, volatility) = (0.02, 0.3);
    let spread = years.sqrt()? * volatility;
    let d1 = ((spot / strike).ln()? + years * (rate + volatility * volatility / 2.0)) / &spread;
    let discounted = strike * (years * -rate).exp()?;
    let call = spot * normal(&d1)? - &discounted * normal(&(&d1 - &spread))?;
    let put = &call - spot + &discounted;
    Ok([call, put])
}

/// Of each row of a matrix.
pub fn layer_norm(x: &Array<f32>, gain: &Array<f32>, bias: &Array<f32>) -> Result<Array<f32>> {
    let centred = x - x.mean_axis(Axes::keep(1))?;
    let variance = (&centred * &centred).mean_axis(Axes::keep(1))?;
    Ok(centred / (variance + 1e-5).sqrt()? * gain + bias)
}

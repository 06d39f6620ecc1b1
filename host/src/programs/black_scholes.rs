//! The prices of European options.

use cuprum::{Array, Result};

pub const RATE: f32 = 0.02;
pub const VOLATILITY: f32 = 0.3;

/// The normal distribution function, by Abramowitz and Stegun's polynomial 26.2.17.
fn normal_cdf(d: &Array<f32>) -> Result<Array<f32>> {
    let k = 1.0f32 / (d.abs()? * 0.231_641_9 + 1.0);
    let series = (((&k * 1.330_274_5 - 1.821_256) * &k + 1.781_477_9) * &k - 0.356_563_78) * &k;
    let density = (d * d * -0.5).exp()? * 0.398_942_3;
    let tail = density * ((series + 0.319_381_54) * k);
    d.gt(0.0)?.select(1.0 - &tail, &tail)
}

/// The calls and the puts.
pub fn prices(
    spot: &Array<f32>,
    strike: &Array<f32>,
    years: &Array<f32>,
) -> Result<[Array<f32>; 2]> {
    let spread = years.sqrt()? * VOLATILITY;
    let d1 = ((spot / strike).ln()? + years * (RATE + 0.5 * VOLATILITY * VOLATILITY)) / &spread;
    let d2 = &d1 - spread;
    let (n1, n2) = (normal_cdf(&d1)?, normal_cdf(&d2)?);
    let discounted = strike * (years * -RATE).exp()?;
    let call = spot * &n1 - &discounted * &n2;
    let put = discounted * (1.0 - n2) - spot * (1.0 - n1);
    Ok([call, put])
}

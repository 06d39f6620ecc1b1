//! The secular equation 1/ρ + Σ zᵢ² / (dᵢ − λ) = 0, whose roots are the eigenvalues of D + ρ·z·zᵀ.
//!
//! With ρ > 0 and the poles dᵢ ascending, there is one root after each pole. It is found as an offset
//! from the nearer pole, so that its distance from every pole is accurate.

use cuda_std::math;

/// After this many steps, every other one halves the bits that are in doubt.
const TRUSTED_STEPS: u32 = 16;
const MOST_STEPS: u32 = TRUSTED_STEPS + 2 * 64;

/// The sum of the terms of the poles before a root and its derivative, and those of the poles after.
pub type Sums = [f64; 4];

/// Adds the term of a pole that lies `distance` above the point.
#[inline(always)]
pub fn add_term(sums: &mut Sums, z: f64, distance: f64, is_before_root: bool) {
    let ratio = z / distance;
    let (before, after) = if is_before_root { (ratio, 0.0) } else { (0.0, ratio) };
    let [psi, psi_slope, phi, phi_slope] = *sums;
    *sums = [
        math::mul_add(before, z, psi),
        math::mul_add(before, before, psi_slope),
        math::mul_add(after, z, phi),
        math::mul_add(after, after, phi_slope),
    ];
}

/// The root after the pole `below`, as a pole and an offset. ‖z‖² is at most 2, and `sums` evaluates
/// the terms at a pole plus an offset.
#[inline(always)]
pub fn root(
    rho: f64,
    below: f64,
    above: Option<f64>,
    sums: impl Fn(f64, f64) -> Sums,
) -> (f64, f64) {
    // The last root lies within ρ·‖z‖² of its pole, so in the near half of this gap too.
    let gap = above.map_or(5.0 * rho, |above| above - below);
    // The search runs over the distance from the origin, which is mirrored if that is the pole above.
    let (mut origin, mut sign, mut distance) = (below, 1.0, gap / 2.0);
    let (mut low, mut high) = (0.0, distance);
    for step in 0..MOST_STEPS {
        let [psi, psi_slope, phi, phi_slope] = sums(origin, sign * distance);
        let value = 1.0 / rho + psi + phi;
        if value.is_nan() || math::abs(value) <= f64::EPSILON * (1.0 / rho - psi + phi) {
            break;
        }
        if let Some(above) = above.filter(|_| (step == 0) & (value < 0.0)) {
            (origin, sign) = (above, -1.0);
        }
        let value = sign * value;
        (low, high) = if value < 0.0 { (distance, high) } else { (low, distance) };

        // Li's "middle way": match the value and both slopes by c − near/x + far/(gap − x).
        let slopes = if sign > 0.0 { [psi_slope, phi_slope] } else { [phi_slope, psi_slope] };
        let rest = gap - distance;
        let (near, far) = (slopes[0] * distance * distance, slopes[1] * rest * rest);
        let c = value + slopes[0] * distance - slopes[1] * rest;
        let (b, skew) = (c * gap + near + far, c * gap - near + far);
        let radical = math::sqrt(skew * skew + 4.0 * near * far);
        let guess =
            if b > 0.0 { 2.0 * near * gap / (b + radical) } else { (b - radical) / (2.0 * c) };

        let (low_bits, high_bits) = (f64::to_bits(low), high.to_bits());
        if math::abs(guess - distance) <= f64::EPSILON * distance || high_bits <= low_bits + 1 {
            break;
        }
        let is_trusted = (step < TRUSTED_STEPS) | (step % 2 == 0);
        distance = match is_trusted & (low < guess) & (guess < high) {
            true => guess,
            false if low == 0.0 => high * (f64::EPSILON / 4.0),
            false => f64::from_bits(low_bits.midpoint(high_bits)),
        };
    }
    (origin, sign * distance)
}

//! Every operator and cast of `f32` and `f64`, and the methods that `core` has for them.

#![allow(clippy::unnecessary_cast, reason = "each type is cast to every type")]
#![allow(clippy::modulo_one, clippy::eq_op, reason = "the compiler treats these specially")]

use core::ops::Rem;
use core::time::Duration;

use cuda_std::math;

use super::record::{Operands, Record};

kernel_of_cases!(float_cases);

#[inline(never)]
fn remainder<T: Rem<Output = T>>(a: T, b: T) -> T {
    a % b
}

macro_rules! floats {
    ($operands:ident, $record:ident: $($type:ident),*) => {$({
        let (a, b) = $operands.pair::<$type>();
        cases!($record, (a, b):
            a + b, a - b, a * b, a / b, -a, a * b + a, a / 3.0, a / 4.0, a * 2.0, a + 0.0, a * 0.0, a - a,
            [a == b, a != b, a < b, a <= b, a > b, a >= b], a.partial_cmp(&b).map(|it| it as i8), a.total_cmp(&b),
            // Which of two zeros these return is not specified.
            a.min(b) + 0.0, a.max(b) + 0.0, a.clamp(-1.0, 2.5),
            if a < b { a } else { b }, if a >= b { a } else { b },
            a.abs(), a.signum(), a.copysign(b), a.recip(), a.midpoint(b), a.next_up(), a.next_down(),
            a.to_degrees(), a.to_radians(), a.to_bits(), a.classify() as u8,
            [a.is_nan(), a.is_infinite(), a.is_finite(), a.is_normal(), a.is_subnormal(), a.is_sign_negative()],
            a as u8, a as i8, a as u16, a as i16, a as u32, a as i32, a as u64, a as i64, a as u128, a as i128,
            a as usize, a as isize, a as f32, a as f64, a as i32 as $type, (a as f64 * b as f64) as f32,
        );
        // The back end folds negations, constants and choices into its expansion of `%`.
        cases!($record, (a, b):
            a % b, remainder(b, a), -(a % b), -a % b, a % -b, a.abs() % b.abs(), a % a, (a * b) % (a + b) + b,
            a % 1.0, a % -1.0, -(a % 1.0), a % 2.0, -a % -2.0, a % 0.25, a % 0.1, a % 7.0, a % 0.0, (a % 3.0) * 2.0,
            1.0 % b, -1e10 % b, 0.0 % b, $type::INFINITY % b, (a % b + b) % b,
            a % b.abs(), a % (b as u64 as $type), a % if b < 0.0 { 2.0 } else { $type::INFINITY },
            if a < 1.0 { a } else { a % 360.0 }, if b.is_infinite() { 5.0 } else { a % b },
            [a, b, 3.5].map(|x| x % b), (0..a as u8 % 5).fold(a, |x, _| x * 3.0 % b),
            // What looks like that expansion must be left alone.
            math::mul_add(-math::trunc(a / b), b, a), math::mul_add(math::trunc(a / 7.0), -7.0, a),
            a - math::trunc(a),
        );
        cases!($record, (a, b):
            math::sqrt(a), math::floor(a), math::ceil(a), math::round(a), math::fmod(a, b),
        );
    })*};
}

pub fn cases(operands: &Operands, record: &mut Record) {
    floats!(operands, record: f32, f64);
    let (seconds, _) = operands.pair::<f64>();
    cases!(record, seconds: Duration::try_from_secs_f64(seconds).ok().map(|it| it.as_nanos()));
}

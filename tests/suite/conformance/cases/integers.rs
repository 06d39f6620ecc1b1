//! Every operator and cast of every integer type, and their methods.

#![allow(clippy::unnecessary_cast, reason = "each type is cast to every type")]

use super::record::{Operands, Record};

kernel_of_cases!(integer_cases);

macro_rules! common {
    ($operands:ident, $record:ident: $($type:ident),*) => {$({
        let (a, b) = $operands.pair::<$type>();
        let (n, inside) = (b as u32, b as u32 % $type::BITS);
        cases!($record, (a, b):
            a.checked_add(b).map(|_| a + b), a.checked_sub(b).map(|_| a - b), a.checked_mul(b).map(|_| a * b),
            a.checked_div(b).map(|_| a / b), a.checked_rem(b).map(|_| a % b),
            a / 7, a % 10, a / 16, a % 16,
            a & b, a | b, a ^ b, !a, a << inside, a >> inside, a << 3, a >> 3,
            [a == b, a != b, a < b, a <= b, a > b, a >= b], a.cmp(&b), a.min(b), a.max(b), a.clamp(3, 100),
            a.overflowing_add(b), a.overflowing_sub(b), a.overflowing_mul(b), a.overflowing_neg(),
            a.saturating_add(b), a.saturating_sub(b), a.saturating_mul(b),
            a.wrapping_shl(n), a.wrapping_shr(n), a.checked_shl(n), a.unbounded_shl(n), a.unbounded_shr(n),
            a.rotate_left(n), a.rotate_right(n), a.rotate_left(5),
            a.checked_rem_euclid(b), a.checked_div_euclid(b),
            a.wrapping_pow(n % 70), a.checked_pow(n % 5), a.checked_ilog2(), a.checked_ilog10(),
            a.abs_diff(b), a.midpoint(b), a.wrapping_mul(b).wrapping_add(a),
            a.count_ones(), a.leading_zeros(), a.trailing_zeros(), a.leading_ones(),
            a.swap_bytes(), a.reverse_bits(), $type::from_le_bytes(a.to_be_bytes()),
            (a >> 2) & 0x1f, (a << 3) >> 5,
            a as u8, a as i8, a as u16, a as i16, a as u32, a as i32, a as u64, a as i64, a as u128, a as i128,
            a as usize, a as isize, a as f32, a as f64,
            i8::try_from(a).ok(), u32::try_from(a).ok(),
            (a as i64).wrapping_mul(b as i64), (a as u128).wrapping_mul(b as u128) >> 64,
        );
    })*};
}

macro_rules! signed {
    ($operands:ident, $record:ident: $($type:ident),*) => {$({
        let (a, b) = $operands.pair::<$type>();
        cases!($record, (a, b):
            a.checked_neg().map(|_| -a), a.wrapping_abs(), a.unsigned_abs(), a.saturating_abs(), a.signum(),
            a / -3, a % -3, a.saturating_add_unsigned(b as _),
        );
    })*};
}

macro_rules! unsigned {
    ($operands:ident, $record:ident: $($type:ident),*) => {$({
        let (a, b) = $operands.pair::<$type>();
        cases!($record, (a, b):
            a.isqrt(), a.is_power_of_two(), a.checked_next_power_of_two(), a.div_ceil(b.max(1)),
            a.carrying_add(b, true), a.borrowing_sub(b, true), a.carrying_mul(b, a),
        );
    })*};
}

pub fn cases(operands: &Operands, record: &mut Record) {
    common!(operands, record: u8, i8, u16, i16, u32, i32, u64, i64, usize, isize, u128, i128);
    signed!(operands, record: i8, i16, i32, i64, i128);
    unsigned!(operands, record: u8, u16, u32, u64, u128);

    let (p, q) = operands.pair::<bool>();
    cases!(record, (p, q): p & q, p | q, p ^ q, !p, p.cmp(&q), p as u8, -(p as i64), p as i128, f32::from(p));
    let (c, d) = operands.pair::<char>();
    cases!(record, (c, d): c < d, c as u8, c as i64, c as u8 as char, c.len_utf8(), c.to_digit(36));
}

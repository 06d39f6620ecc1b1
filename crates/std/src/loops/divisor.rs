//! Division by a number that the host knows ahead of the launch.

/// An axis's length, prepared so that dividing by it takes a multiplication.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Divisor {
    pub value: u64,
    multiplier: u64,
    shift: u64,
}

impl Divisor {
    /// For an outermost axis, which is never divided by: preparing it costs a 128-bit division.
    #[inline]
    pub fn outermost(value: u64) -> Self {
        Self { value, multiplier: 0, shift: 0 }
    }

    /// Granlund and Montgomery's round-up method, for a `value` from 1 to 2⁶³.
    pub fn new(value: u64) -> Self {
        let shift = value.next_power_of_two().ilog2();
        let excess = u128::from((1 << shift) - value);
        Self {
            value,
            multiplier: ((excess << 64) / u128::from(value)) as u64 + 1,
            shift: shift.into(),
        }
    }

    /// The value, the multiplier and the shift, as a fused kernel's parameter holds them.
    pub fn words(self) -> [u64; 3] {
        [self.value, self.multiplier, self.shift]
    }

    /// The quotient and remainder of a `number` below 2⁶³.
    #[inline(always)]
    pub fn divide(&self, number: u64) -> (u64, u64) {
        let high = ((u128::from(number) * u128::from(self.multiplier)) >> 64) as u64;
        let quotient = (high + number) >> self.shift;
        (quotient, number - quotient * self.value)
    }
}

/// Divides numbers below 2³¹ in three instructions, a fifth of what 64 bits take.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Divisor32 {
    pub value: u32,
    multiplier: u32,
    shift: u32,
}

impl Divisor32 {
    /// Granlund and Montgomery's round-up method, for a `value` from 1 to 2³¹.
    pub fn new(value: u32) -> Self {
        let shift = value.next_power_of_two().ilog2();
        let excess = u64::from((1 << shift) - value);
        Self { value, multiplier: ((excess << 32) / u64::from(value)) as u32 + 1, shift }
    }

    /// The quotient and the remainder.
    #[inline(always)]
    pub fn divide(&self, number: u32) -> (u32, u32) {
        let high = ((u64::from(number) * u64::from(self.multiplier)) >> 32) as u32;
        let quotient = (high + number) >> self.shift;
        (quotient, number - quotient * self.value)
    }
}

#[cfg(test)]
mod tests {
    use super::{Divisor, Divisor32};

    #[test]
    fn division_by_multiplication_is_exact() {
        let edges =
            |bits: u32| [(1u64 << bits) - 1, 1 << bits, (1 << bits) + 1, (1 << bits) / 3 * 2 + 1];
        for value in (1..63).flat_map(edges) {
            let near_multiples = [value - 1, value, (i64::MAX as u64 / value * value) - 1];
            for number in (1..63).flat_map(edges).chain(near_multiples).chain([0, i64::MAX as u64])
            {
                assert_eq!(Divisor::new(value).divide(number), (number / value, number % value));
                if let (Ok(value), Ok(number)) = (i32::try_from(value), i32::try_from(number)) {
                    let (value, number) = (value as u32, number as u32);
                    assert_eq!(
                        Divisor32::new(value).divide(number),
                        (number / value, number % value)
                    );
                }
            }
        }
    }
}

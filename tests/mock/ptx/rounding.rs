//! Floats of any format, and exact arithmetic that is rounded once, in any direction.

#[derive(Clone, Copy, PartialEq)]
pub struct Format {
    exponent_bits: u8,
    fraction_bits: u8,
}

pub const F16: Format = Format { exponent_bits: 5, fraction_bits: 10 };
pub const BF16: Format = Format { exponent_bits: 8, fraction_bits: 7 };
pub const TF32: Format = Format { exponent_bits: 8, fraction_bits: 10 };
pub const F32: Format = Format { exponent_bits: 8, fraction_bits: 23 };
pub const F64: Format = Format { exponent_bits: 11, fraction_bits: 52 };

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    Zero,
    Down,
    Up,
}

/// `mantissa · 2^exponent`. Where bits were lost, the lowest is set, far below any that is kept.
#[derive(Clone, Copy)]
pub struct Exact {
    negative: bool,
    mantissa: u128,
    exponent: i32,
}

impl Format {
    pub fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    pub fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction_bits)
    }

    /// The one that the GPU's arithmetic returns.
    pub fn nan(self) -> u64 {
        self.sign() - 1
    }

    /// That of the least subnormal.
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - i32::from(self.fraction_bits)
    }

    /// With a zero in place of a subnormal.
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 { bits & self.sign() } else { bits }
    }

    /// For finite values.
    fn exact(self, bits: u64) -> Exact {
        let magnitude = bits & (self.sign() - 1);
        let steps = (magnitude >> self.fraction_bits).saturating_sub(1);
        Exact {
            negative: bits & self.sign() != 0,
            mantissa: (magnitude - (steps << self.fraction_bits)).into(),
            exponent: self.least_exponent() + steps as i32,
        }
    }

    /// An `f64` holds every value of every format.
    pub fn widen(self, bits: u64) -> f64 {
        let magnitude = bits & (self.sign() - 1);
        match self {
            F64 => f64::from_bits(bits),
            F32 => f32::from_bits(bits as u32).into(),
            _ if magnitude > self.infinity() => f64::NAN,
            _ if magnitude < self.infinity() => {
                f64::from_bits(F64.round(self.exact(bits), Rounding::Zero))
            }
            _ if bits & self.sign() == 0 => f64::INFINITY,
            _ => f64::NEG_INFINITY,
        }
    }

    pub fn narrow(self, value: f64, rounding: Rounding) -> u64 {
        match self {
            F64 => value.to_bits(),
            _ if value.is_nan() => self.nan(),
            F32 if rounding == Rounding::NearestEven => (value as f32).to_bits().into(),
            _ if value == f64::INFINITY => self.infinity(),
            _ if value == f64::NEG_INFINITY => self.sign() | self.infinity(),
            _ => self.round(value.into(), rounding),
        }
    }

    pub fn round(self, value: Exact, rounding: Rounding) -> u64 {
        let sign = if value.negative { self.sign() } else { 0 };
        if value.mantissa == 0 {
            return sign;
        }
        let Exact { negative, mantissa, exponent } = value.with_top_bit(126);
        let last_place =
            (exponent + 126 - i32::from(self.fraction_bits)).max(self.least_exponent());
        // Two bits below the last place tell a half from less and from more.
        let quarters = shift_right(mantissa, last_place - exponent - 2) as u64;
        let (kept, rest) = (quarters >> 2, quarters & 3);
        let outward = rounding == if negative { Rounding::Down } else { Rounding::Up };
        let (increment, may_overflow) = match rounding {
            Rounding::NearestEven => (rest + (kept & 1) > 2, true),
            Rounding::NearestAway => (rest >= 2, true),
            _ => (outward && rest != 0, outward),
        };
        // The leading bit, and any carry, add to the exponent's field.
        let field = ((last_place - self.least_exponent()) as u128) << self.fraction_bits;
        let most = self.infinity() - u64::from(!may_overflow);
        sign | (field + u128::from(kept) + u128::from(increment)).min(most.into()) as u64
    }

    pub fn fma(self, [a, b, c]: [f64; 3], rounding: Rounding) -> u64 {
        if ![a, b, c].iter().all(|x| x.is_finite()) {
            return self.narrow(a.mul_add(b, c), rounding);
        }
        self.round(Exact::from(a).times(b.into()).plus(c.into(), rounding), rounding)
    }

    pub fn multiply(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if !a.is_finite() || !b.is_finite() {
            return self.narrow(a * b, rounding);
        }
        self.round(Exact::from(a).times(b.into()), rounding)
    }

    pub fn divide(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if [a, b].iter().any(|&x| !x.is_finite() || x == 0.0) {
            return self.narrow(a / b, rounding);
        }
        let (a, b) = (Exact::from(a).with_top_bit(126), Exact::from(b));
        let mantissa =
            (a.mantissa / b.mantissa) | u128::from(!a.mantissa.is_multiple_of(b.mantissa));
        let (negative, exponent) = (a.negative != b.negative, a.exponent - b.exponent);
        self.round(Exact { negative, mantissa, exponent }, rounding)
    }

    pub fn square_root(self, a: f64, rounding: Rounding) -> u64 {
        if !a.is_finite() || a <= 0.0 {
            return self.narrow(a.sqrt(), rounding);
        }
        let a = Exact::from(a).with_top_bit(124);
        let square = a.mantissa << (a.exponent & 1);
        let root = square.isqrt();
        let mantissa = root | u128::from(root * root != square);
        self.round(Exact { negative: false, mantissa, exponent: a.exponent >> 1 }, rounding)
    }
}

/// Sets the lowest bit if any that was set is lost.
fn shift_right(mantissa: u128, bits: i32) -> u128 {
    let kept = mantissa.unbounded_shr(bits as u32);
    kept | u128::from(kept.unbounded_shl(bits as u32) != mantissa)
}

impl From<f64> for Exact {
    fn from(finite: f64) -> Self {
        F64.exact(finite.to_bits())
    }
}

impl From<i128> for Exact {
    fn from(value: i128) -> Self {
        Self { negative: value < 0, mantissa: value.unsigned_abs(), exponent: 0 }
    }
}

impl Exact {
    /// The same value, which must not be zero.
    fn with_top_bit(self, bit: u32) -> Self {
        let shift = bit - self.mantissa.ilog2();
        Self { mantissa: self.mantissa << shift, exponent: self.exponent - shift as i32, ..self }
    }

    fn times(self, other: Self) -> Self {
        Self {
            negative: self.negative != other.negative,
            mantissa: self.mantissa * other.mantissa,
            exponent: self.exponent + other.exponent,
        }
    }

    /// The rounding decides only the sign of a sum that cancels.
    fn plus(self, other: Self, rounding: Rounding) -> Self {
        let cancelled = Self { negative: rounding == Rounding::Down, mantissa: 0, exponent: 0 };
        match (self.mantissa, other.mantissa) {
            (0, 0) if self.negative != other.negative => return cancelled,
            (0, _) => return other,
            (_, 0) => return self,
            _ => {}
        }
        let terms = [self, other].map(|term| term.with_top_bit(125));
        let exponent = terms[0].exponent.max(terms[1].exponent);
        let [a, b] = terms.map(|term| {
            let aligned = shift_right(term.mantissa, exponent - term.exponent) as i128;
            if term.negative { -aligned } else { aligned }
        });
        if a + b == 0 { cancelled } else { Self { exponent, ..(a + b).into() } }
    }
}

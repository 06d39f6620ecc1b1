//! Each type's edge values in every pairing, and then random ones.

use fastrand::Rng;

use super::cases::record::Operands;

const EDGES: usize = 28;
const RANDOM: usize = 300;

fn integer_edges(bits: u32) -> [u128; EDGES] {
    let (ones, top, half) = (u128::MAX, 1 << (bits - 1), 1 << (bits / 2));
    // These lie on and just past a tie when they are rounded to `f32` or `f64`.
    let tie = |digits: u32| top >> 1 | top >> 1 >> digits.min(bits - 3);
    let width = u128::from(bits);
    [
        [0, 1, 2, 3, 7, 10, 100],
        [width - 1, width, width + 1, half - 1, half, half + 1, top / 3],
        [top - 2, top - 1, top, top + 1, ones - 6, ones - 1, ones],
        [
            tie(24),
            tie(24) + 1,
            tie(53),
            tie(53) + 1,
            tie(24) << 1 | 1,
            tie(53) << 1 | 1,
            half.wrapping_neg(),
        ],
    ]
    .as_flattened()
    .try_into()
    .unwrap()
}

macro_rules! float_edges {
    ($type:ident) => {{
        let power = |exponent| (2.0 as $type).powi(exponent);
        let edges: [[$type; 7]; 4] = [
            [0.0, -0.0, 1.0, -1.0, 0.1, 2.0, -4.0],
            [0.5, -2.5, 7.0, 255.5, -32768.9, 1e10, (1.0 as $type).next_down()],
            [
                power(31),
                power(32),
                -power(63),
                power(64),
                power(127),
                -power(127),
                power(100) * 1.3,
            ],
            [
                $type::from_bits(3),
                $type::MIN_POSITIVE,
                $type::MAX,
                $type::MIN,
                $type::INFINITY,
                $type::NEG_INFINITY,
                $type::NAN,
            ],
        ];
        Vec::from_iter(edges.as_flattened().iter().map(|x| u128::from(x.to_bits())))
    }};
}

/// Half of the floats are of moderate size, where most of their bits matter to most results.
fn random(rng: &mut Rng) -> [u128; 7] {
    let moderate = (rng.f64() - 0.5) * 2f64.powi(rng.i32(-8..132));
    let (single, double) = match rng.bool() {
        true => (moderate as f32, moderate),
        false => (f32::from_bits(rng.u32(..)), f64::from_bits(rng.u64(..))),
    };
    let [a, b, c, d, e] = [8, 16, 32, 64, 128].map(|bits| {
        let unused = if rng.bool() { 0 } else { rng.u32(..bits) };
        (rng.i128(..) >> (128 - bits + unused)) as u128
    });
    // Rust leaves open what `min` and `max` make of a signalling NaN.
    let single = if single.is_nan() { -f32::NAN } else { single };
    let double = if double.is_nan() { -f64::NAN } else { double };
    [a, b, c, d, e, single.to_bits().into(), double.to_bits().into()]
}

pub fn all() -> Vec<Operands> {
    let [a, b, c, d, e] = [8, 16, 32, 64, 128].map(|bits| integer_edges(bits).to_vec());
    let edges = [a, b, c, d, e, float_edges!(f32), float_edges!(f64)];
    let paired = (0..EDGES * EDGES)
        .map(|i| Operands(edges.each_ref().map(|of| [of[i / EDGES], of[i % EDGES]])));
    let mut rng = Rng::with_seed(1);
    let drawn = (0..RANDOM).map(|_| {
        let (a, b) = (random(&mut rng), random(&mut rng));
        Operands(std::array::from_fn(|i| [a[i], b[i]]))
    });
    paired.chain(drawn).collect()
}

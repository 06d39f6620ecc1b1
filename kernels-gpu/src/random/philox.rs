//! The Philox4x32-10 generator (Salmon, Moraes, Dror and Shaw, 2011).

const MULTIPLIERS: [u32; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];

#[inline(always)]
fn halves(x: u64) -> [u32; 2] {
    [x as u32, (x >> 32) as u32]
}

/// The lower half is multiplied on its own. Otherwise LLVM keeps the words in 64 bits, which costs
/// the GPU an addition for each product.
#[inline(always)]
fn product(a: u32, b: u32) -> [u32; 2] {
    [a.wrapping_mul(b), halves(u64::from(a) * u64::from(b))[1]]
}

/// The four words for a key, and a counter whose low half is `position`.
#[inline(always)]
pub fn philox(key: u64, position: u64, high: u64) -> [u32; 4] {
    let (mut key, [mut a, mut b], [mut c, mut d]) = (halves(key), halves(position), halves(high));
    for _ in 0..10 {
        let [a_low, a_high] = product(MULTIPLIERS[0], a);
        let [c_low, c_high] = product(MULTIPLIERS[1], c);
        (a, b, c, d) = (c_high ^ b ^ key[0], c_low, a_high ^ d ^ key[1], a_low);
        key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
    }
    [a, b, c, d]
}

/// The words in pairs, with the first of each as its upper half.
#[inline(always)]
pub fn paired([a, b, c, d]: [u32; 4]) -> [u64; 2] {
    [u64::from(a) << 32 | u64::from(b), u64::from(c) << 32 | u64::from(d)]
}

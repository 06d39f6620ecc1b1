//! SHA-256, as FIPS 180-4 defines it, with a message for each thread.

use cuda_std::prelude::*;

pub type Digest = [u8; 32];

/// Where a message lies in a text.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub struct Span {
    pub start: usize,
    pub len: u16,
}

/// The first 32 bits of the fractions of these roots of the first primes.
const fn roots_of_primes<const N: usize>(degree: u32) -> [u32; N] {
    let (mut fractions, mut found, mut number) = ([0; N], 0, 2u128);
    while found < N {
        let mut divisor = 2;
        while number % divisor != 0 {
            divisor += 1;
        }
        if divisor == number {
            let (mut root, mut bit) = (0u128, 1 << 36);
            while bit > 0 {
                if (root | bit).pow(degree) <= number << (32 * degree) {
                    root |= bit;
                }
                bit >>= 1;
            }
            fractions[found] = root as u32;
            found += 1;
        }
        number += 1;
    }
    fractions
}

const START: [u32; 8] = roots_of_primes(2);
const ROUNDS: [u32; 64] = roots_of_primes(3);

fn sum<const N: usize>(terms: [u32; N]) -> u32 {
    terms.into_iter().fold(0, u32::wrapping_add)
}

fn compress(state: [u32; 8], mut words: [u32; 16]) -> [u32; 8] {
    let turns = |x: u32, a, b| x.rotate_right(a) ^ x.rotate_right(b);
    let mut now = state;
    for (round, constant) in ROUNDS.into_iter().enumerate() {
        let [a, b, c, d, e, f, g, h] = now;
        let (choice, majority) = ((e & f) | (!e & g), (a & b) | (c & (a | b)));
        let first =
            sum([h, turns(e, 6, 11) ^ e.rotate_right(25), choice, constant, words[round % 16]]);
        now = [
            sum([first, turns(a, 2, 13) ^ a.rotate_right(22), majority]),
            a,
            b,
            c,
            sum([d, first]),
            e,
            f,
            g,
        ];

        let [own, x, y, z] = [0, 1, 9, 14].map(|ahead| words[(round + ahead) % 16]);
        words[round % 16] = sum([own, turns(x, 7, 18) ^ (x >> 3), y, turns(z, 17, 19) ^ (z >> 10)]);
    }
    core::array::from_fn(|i| state[i].wrapping_add(now[i]))
}

fn digest_of(message: &[u8]) -> Digest {
    let end = (message.len() + 9).next_multiple_of(64);
    let padded = |at: usize| match message.get(at) {
        Some(&byte) => byte,
        None if at == message.len() => 0x80,
        None if at + 8 >= end => ((8 * message.len()) >> (8 * (end - 1 - at))) as u8,
        None => 0,
    };
    let word = |at| u32::from_be_bytes(core::array::from_fn(|i| padded(at + i)));
    let block = |start| core::array::from_fn(|i| word(start + 4 * i));
    let state = (0..end).step_by(64).map(block).fold(START, compress);
    core::array::from_fn(|i| state[i / 4].to_be_bytes()[i % 4])
}

#[kernel]
pub unsafe fn hash_spans(text: &[u8], spans: &[Span], out: *mut Digest) {
    let i = thread::index_1d() as usize;
    if let Some(span) = spans.get(i) {
        // SAFETY: `out` is as long as `spans`.
        unsafe { *out.add(i) = digest_of(&text[span.start..][..span.len.into()]) }
    }
}

#[kernel]
pub unsafe fn hash_digests(digests: &[Digest], out: *mut Digest) {
    let i = thread::index_1d() as usize;
    if let Some(digest) = digests.get(i) {
        // SAFETY: `out` is as long as `digests`.
        unsafe { *out.add(i) = digest_of(digest) }
    }
}

//! Popular `no_std` crates.

use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use rand_xoshiro::{Xoshiro128PlusPlus, Xoshiro256StarStar};
use sha2::{Digest, Sha256, Sha512};

use super::record::{Operands, Record, digest};

kernel_of_cases!(crate_cases);

pub fn cases(operands: &Operands, record: &mut Record) {
    let (seed, len) = operands.pair::<u64>();
    let (mut rng, mut message) = (Xoshiro256StarStar::seed_from_u64(seed), [0; 150]);
    let message = &mut message[..len as usize % 150];
    rng.fill_bytes(message);
    cases!(record, (seed, len):
        rng.next_u64(), Xoshiro128PlusPlus::seed_from_u64(seed).next_u32(),
        digest(Sha256::digest(&*message)), digest(Sha512::digest(&*message)),
        adler2::adler32_slice(message),
    );

    let mut heap = heapless::BinaryHeap::<u8, heapless::binary_heap::Max, 32>::new();
    let mut map = heapless::index_map::FnvIndexMap::<u8, u32, 16>::new();
    for (place, &byte) in (0..).zip(&*message) {
        _ = (heap.push(byte), map.insert(byte % 32, place));
    }
    let (lock, once) = (spin::Mutex::new(seed), spin::Once::<u64>::new());
    let held = (seed < len).then(|| lock.lock());
    cases!(record, (seed, len):
        digest(core::iter::from_fn(|| heap.pop())), digest(map.values().copied()), map.get(&3).copied(),
        (lock.try_lock().map(|it| *it), held.is_some()), [*once.call_once(|| seed), *once.call_once(|| len)],
    );

    let ((a, b), (x, y)) = (operands.pair::<f32>(), operands.pair::<f64>());
    let vector = cuda_std::vek::Vec3::new(a, b, 1.5);
    cases!(record, (a, b):
        libm::sinf(a), libm::powf(a, b), libm::erff(a), libm::remainderf(a, b), libm::lgammaf(a),
        (vector % 0.7).into_array(), vector.cross(vector.zyx()).into_array(),
        cuda_std::f16::from_f32(a).to_f32(),
    );
    cases!(record, (x, y): libm::tan(x), libm::exp(x), libm::atan2(x, y), libm::j0(x), libm::sqrt(x));
}

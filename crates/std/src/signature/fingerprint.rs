//! Hashes of types that the host's compilation and the GPU's agree on. The same source can mean
//! other types in another module, or with other features.

use core::marker::PhantomData;

use crate::DeviceCopy;

#[derive(Clone, Copy)]
pub struct Fingerprint(pub u32);

impl Fingerprint {
    pub const EMPTY: Self = Self(0);

    /// All that is known of just any type.
    pub const fn of_layout<T>() -> Self {
        Self(size_of::<T>() as u32).and(Self(align_of::<T>().ilog2()))
    }

    pub const fn named<T>(name: &str) -> Self {
        let (mut hash, mut rest) = (Self::of_layout::<T>(), name.as_bytes());
        while let [first, others @ ..] = rest {
            (hash, rest) = (hash.and(Self(*first as u32)), others);
        }
        hash
    }

    pub const fn and(self, next: Self) -> Self {
        Self((self.0 ^ 0x811c_9dc5).wrapping_mul(0x0100_0193).rotate_left(7).wrapping_add(next.0))
    }
}

/// A list of types, which ends with `()`.
pub struct Types<First: ?Sized, Rest>(PhantomData<First>, PhantomData<Rest>);

pub trait AllDeviceCopy {
    const ALL: Fingerprint;
}

impl AllDeviceCopy for () {
    const ALL: Fingerprint = Fingerprint::EMPTY;
}

impl<First: DeviceCopy, Rest: AllDeviceCopy> AllDeviceCopy for Types<First, Rest> {
    const ALL: Fingerprint = Rest::ALL.and(First::__FINGERPRINT);
}

/// `Probe::<List>::FINGERPRINT` is that of a list of concrete types if all are `DeviceCopy`, and
/// otherwise [`NotAllDeviceCopy`]'s, which must be in scope.
pub struct Probe<List>(PhantomData<List>);

impl<List: AllDeviceCopy> Probe<List> {
    pub const FINGERPRINT: Fingerprint = List::ALL;
}

pub trait NotAllDeviceCopy {
    const FINGERPRINT: Fingerprint = Fingerprint::EMPTY;
}

impl<List> NotAllDeviceCopy for Probe<List> {}

//! What an elementwise or reduction function may take and return.

use super::geometry::Mode;
use super::packet::{MAX_LANES, Packet};
#[cfg(target_arch = "nvptx64")]
use super::piece;
use crate::DeviceCopy;
use crate::number::{AnyElement, DType};
use crate::signature::Fingerprint;

/// Where an element stands. An `#[elementwise]` or `#[reduction]` function may take one; the call
/// supplies it, not the caller.
#[derive(Clone, Copy, Debug)]
pub struct Index {
    position: usize,
    count: usize,
}

impl Index {
    /// The element's row-major position: in the output of an elementwise function, or among the
    /// reduced axes of a reduction.
    #[inline(always)]
    pub fn get(self) -> usize {
        self.position
    }

    /// The number of positions.
    #[inline(always)]
    pub fn count(self) -> usize {
        self.count
    }
}

/// What a parameter is, for the planner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// An element of an array, or a scalar.
    Element(DType),
    /// A whole array or buffer, which the function indexes itself. See [`unit_of`].
    Slice(DType),
    Index,
    /// An accumulator of this many bytes, from an earlier pass.
    Partial(usize),
}

impl Kind {
    /// The bytes that each element takes in memory; 0 if the loop reads none.
    #[inline]
    pub const fn bytes(self) -> usize {
        match self {
            Kind::Element(dtype) => dtype.size(),
            Kind::Partial(bytes) => bytes,
            Kind::Slice(_) | Kind::Index => 0,
        }
    }
}

/// What the host counts memory that holds `T` in: `T` if that is an element type, and else bytes.
pub const fn unit_of<T: DeviceCopy>() -> DType {
    if let Some(dtype) = T::__DTYPE { dtype } else { DType::U8 }
}

/// How many of those units one `T` takes.
pub const fn units_in<T: DeviceCopy>() -> usize {
    assert!(size_of::<T>() > 0, "a buffer cannot hold a type of no size");
    size_of::<T>() / unit_of::<T>().size()
}

/// The sum of the bytes of `kinds`.
pub(super) const fn total_bytes(kinds: &[Kind]) -> usize {
    match kinds {
        [] => 0,
        [first, rest @ ..] => first.bytes() + total_bytes(rest),
    }
}

/// Adds `kinds` to a hash. The same source can mean other types in another module or build.
pub(super) const fn hash_of(kinds: &[Kind], hash: u32) -> u32 {
    let [first, rest @ ..] = kinds else { return hash };
    let code = match *first {
        Kind::Element(dtype) => 4 * dtype as u32,
        Kind::Slice(dtype) => 4 * dtype as u32 + 1,
        Kind::Index => 2,
        Kind::Partial(bytes) => 4 * bytes as u32 + 3,
    };
    hash_of(rest, (hash ^ code).wrapping_mul(0x0100_0193).rotate_left(7))
}

/// The most lanes, up to `limit`, with which every operand's packet stays within 16 bytes.
pub(super) const fn lanes_for(kinds: &[Kind], limit: usize) -> usize {
    match kinds {
        [] if limit > MAX_LANES => MAX_LANES,
        [] => limit,
        [first, ..] if limit > 1 && first.bytes() * limit > 16 => lanes_for(kinds, limit / 2),
        [_, rest @ ..] => lanes_for(rest, limit),
    }
}

/// The start of a run of one operand's elements. The fields are an [`Operand`](super::Operand)'s.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    pub address: u64,
    pub extra: u64,
    pub step: i64,
    pub mode: Mode,
}

impl Cursor {
    #[inline(always)]
    pub(super) fn element<T>(&self, i: usize) -> *mut T {
        self.address.wrapping_add((i as u64).wrapping_mul(self.step as u64)) as *mut T
    }
}

/// A parameter's type.
#[diagnostic::on_unimplemented(
    message = "an elementwise or reduction function cannot take a `{Self}`",
    note = "it takes element types such as `f32`, slices of `DeviceCopy + Sync` types, and `Index`"
)]
pub trait Input: Copy {
    const KIND: Kind;
    /// What the kind leaves unsaid.
    const FINGERPRINT: Fingerprint = Fingerprint::EMPTY;
    type Packet: Copy;

    /// # Safety
    ///
    /// The cursor must describe `valid` values of this type, and `valid` must not be 0.
    unsafe fn load(from: Cursor, lanes: usize, valid: usize) -> Self::Packet;

    /// # Safety
    ///
    /// The packet must come from `load`, with more lanes than `lane`.
    unsafe fn lane(packet: &Self::Packet, lane: usize) -> Self;

    /// # Safety
    ///
    /// The cursor must describe more than `i` values; elements must be contiguous.
    unsafe fn at(run: Cursor, i: usize) -> Self;

    /// # Safety
    ///
    /// A piece's argument `N` must be of this type. An index or a slice comes as the `address` and
    /// the `extra` of its cursor.
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    unsafe fn take<const N: usize>() -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            if const { Self::KIND.bytes() > 0 } {
                return piece::take::<Self, N>();
            }
            let [address, extra] = piece::take::<[u64; 2], N>();
            Self::at(Cursor { address, extra, ..Cursor::default() }, 0)
        }
    }
}

impl<T: AnyElement> Input for T {
    const KIND: Kind = Kind::Element(T::ELEMENT_TYPE);
    type Packet = Packet;

    #[inline(always)]
    unsafe fn load(from: Cursor, lanes: usize, valid: usize) -> Packet {
        // SAFETY: the caller's promise.
        unsafe { Packet::load::<T>(from, lanes, valid) }
    }

    #[inline(always)]
    unsafe fn lane(packet: &Packet, lane: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { packet.get(lane) }
    }

    #[inline(always)]
    unsafe fn at(run: Cursor, i: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { *(run.address as *const T).add(i) }
    }
}

impl Input for Index {
    const KIND: Kind = Kind::Index;
    type Packet = (Cursor, usize);

    #[inline(always)]
    unsafe fn load(from: Cursor, _: usize, valid: usize) -> Self::Packet {
        (from, valid - 1)
    }

    #[inline(always)]
    unsafe fn lane(&(from, last): &Self::Packet, lane: usize) -> Index {
        // SAFETY: reads no memory.
        unsafe { Self::at(from, lane.min(last)) }
    }

    #[inline(always)]
    unsafe fn at(run: Cursor, i: usize) -> Index {
        Index { position: run.element::<u8>(i).addr(), count: run.extra as usize }
    }
}

impl<T: DeviceCopy + Sync> Input for &[T] {
    const KIND: Kind = Kind::Slice(unit_of::<T>());
    const FINGERPRINT: Fingerprint = T::__FINGERPRINT;
    type Packet = Self;

    #[inline(always)]
    unsafe fn load(from: Cursor, _: usize, _: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::at(from, 0) }
    }

    #[inline(always)]
    unsafe fn lane(packet: &Self, _: usize) -> Self {
        packet
    }

    #[inline(always)]
    unsafe fn at(run: Cursor, _: usize) -> Self {
        let len = run.extra as usize / const { units_in::<T>() };
        // SAFETY: a slice's cursor holds its start, and its length in units.
        unsafe { core::slice::from_raw_parts(run.address as *const T, len) }
    }
}

/// A tuple of [`Input`]s; each method does the same to all of them, under the same conditions.
pub trait Inputs: Copy {
    const KINDS: &[Kind];
    const FINGERPRINT: Fingerprint;
    type Packets: Copy;
    unsafe fn load(cursor: impl Fn(usize) -> Cursor, lanes: usize, valid: usize) -> Self::Packets;
    unsafe fn lane(packets: &Self::Packets, lane: usize) -> Self;
    unsafe fn at(runs: &[Cursor], i: usize) -> Self;
    #[cfg(target_arch = "nvptx64")]
    unsafe fn take() -> Self;
}

/// An element, or a tuple of them.
#[diagnostic::on_unimplemented(
    message = "an elementwise function cannot return a `{Self}`",
    note = "it returns an element type such as `f32`, or a tuple of up to four"
)]
pub trait Outputs: Copy {
    const KINDS: &[Kind];

    /// Fills one lane of each output's packet.
    fn pack(self, packets: &mut [Packet; 4], lane: usize);

    /// # Safety
    ///
    /// Each cursor must describe `valid` writable elements of its output's type.
    unsafe fn store(
        packets: &[Packet; 4],
        cursor: impl Fn(usize) -> Cursor,
        lanes: usize,
        valid: usize,
    );

    /// # Safety
    ///
    /// Each cursor must describe more than `i` contiguous, writable elements of its output's type.
    unsafe fn put(self, runs: &[Cursor], i: usize);

    /// Makes these a piece's results.
    #[cfg(target_arch = "nvptx64")]
    fn leave(self);
}

macro_rules! inputs {
    ($($type:ident $n:tt),*) => {
        #[allow(unused_variables, unused_unsafe, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($type: Input),*> Inputs for ($($type,)*) {
            const KINDS: &[Kind] = &[$($type::KIND),*];
            const FINGERPRINT: Fingerprint = Fingerprint::EMPTY$(.and($type::FINGERPRINT))*;
            type Packets = ($($type::Packet,)*);

            #[inline(always)]
            unsafe fn load(cursor: impl Fn(usize) -> Cursor, lanes: usize, valid: usize) -> Self::Packets {
                // SAFETY: the caller's promise.
                unsafe { ($($type::load(cursor($n), lanes, valid),)*) }
            }

            #[inline(always)]
            unsafe fn lane(packets: &Self::Packets, lane: usize) -> Self {
                // SAFETY: the caller's promise.
                unsafe { ($($type::lane(&packets.$n, lane),)*) }
            }

            #[inline(always)]
            unsafe fn at(runs: &[Cursor], i: usize) -> Self {
                // SAFETY: the caller's promise.
                unsafe { ($($type::at(runs[$n], i),)*) }
            }

            #[cfg(target_arch = "nvptx64")]
            #[inline(always)]
            unsafe fn take() -> Self {
                // SAFETY: the caller's promise.
                unsafe { ($($type::take::<$n>(),)*) }
            }
        }
    };
}

inputs!();
inputs!(A 0);
inputs!(A 0, B 1);
inputs!(A 0, B 1, C 2);
inputs!(A 0, B 1, C 2, D 3);
inputs!(A 0, B 1, C 2, D 3, E 4);
inputs!(A 0, B 1, C 2, D 3, E 4, F 5);
inputs!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
inputs!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);

macro_rules! outputs {
    ($output:ty, $pattern:pat, $($type:ident $value:ident $n:tt),*) => {
        impl<$($type: AnyElement),*> Outputs for $output {
            const KINDS: &[Kind] = &[$(Kind::Element($type::ELEMENT_TYPE)),*];

            #[inline(always)]
            fn pack(self, packets: &mut [Packet; 4], lane: usize) {
                let $pattern = self;
                $(packets[$n].set(lane, $value);)*
            }

            #[inline(always)]
            unsafe fn store(packets: &[Packet; 4], cursor: impl Fn(usize) -> Cursor, lanes: usize, valid: usize) {
                // SAFETY: the caller's promise.
                unsafe { $(packets[$n].store::<$type>(cursor($n), lanes, valid);)* }
            }

            #[inline(always)]
            unsafe fn put(self, runs: &[Cursor], i: usize) {
                let $pattern = self;
                // SAFETY: the caller's promise.
                unsafe { $(*(runs[$n].address as *mut $type).add(i) = $value;)* }
            }

            #[cfg(target_arch = "nvptx64")]
            #[inline(always)]
            fn leave(self) {
                let $pattern = self;
                $(piece::leave::<_, $n>($value);)*
            }
        }
    };
}

outputs!(A, a, A a 0);
outputs!((A, B), (a, b), A a 0, B b 1);
outputs!((A, B, C), (a, b, c), A a 0, B b 1, C c 2);
outputs!((A, B, C, D), (a, b, c, d), A a 0, B b 1, C c 2, D d 3);

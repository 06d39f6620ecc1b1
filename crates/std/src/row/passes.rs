//! The kinds of [`Values`](super::Values), and the passes that compute them.

use core::marker::PhantomData;

use super::device::{Carry, Team};
use super::tile::{Items, PACKET, Packets, Tile, each, joined};

/// Values before their first tile. A pass uses up a copy of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a row of `{T}`",
    note = "values come from a `Row`, through `map`, `zip`, `enumerate` and the scans"
)]
pub trait Pass<T>: Copy {
    #[doc(hidden)]
    fn team(&self) -> &Team;

    /// # Safety
    ///
    /// The tiles must be those of [`Team::for_each_tile`], in its order.
    #[doc(hidden)]
    unsafe fn advance(&mut self, tile: Tile) -> Items<T>;
}

#[derive(Clone, Copy)]
pub struct Map<P, F, T>(P, F, PhantomData<fn(T)>);

impl<P, F, T> Map<P, F, T> {
    #[inline(always)]
    pub fn new(values: P, function: F) -> Self {
        Self(values, function, PhantomData)
    }
}

impl<T: Copy, U: Copy, P: Pass<T>, F: Fn(T) -> U + Copy> Pass<U> for Map<P, F, T> {
    #[inline(always)]
    fn team(&self) -> &Team {
        self.0.team()
    }

    #[inline(always)]
    unsafe fn advance(&mut self, tile: Tile) -> Items<U> {
        // SAFETY: the caller's promise.
        let items = unsafe { self.0.advance(tile) };
        each(
            #[inline(always)]
            |i| Some(self.1(items[i]?)),
        )
    }
}

#[derive(Clone, Copy)]
pub struct Zip<P, Q>(pub P, pub Q);

impl<T: Copy, U: Copy, P: Pass<T>, Q: Pass<U>> Pass<(T, U)> for Zip<P, Q> {
    #[inline(always)]
    fn team(&self) -> &Team {
        self.0.team()
    }

    #[inline(always)]
    unsafe fn advance(&mut self, tile: Tile) -> Items<(T, U)> {
        // SAFETY: the caller's promise; the rows are of one length.
        let (left, right) = unsafe { (self.0.advance(tile), self.1.advance(tile)) };
        each(|i| left[i].zip(right[i]))
    }
}

#[derive(Clone, Copy)]
pub struct Enumerate<P>(pub P);

impl<T: Copy, P: Pass<T>> Pass<(usize, T)> for Enumerate<P> {
    #[inline(always)]
    fn team(&self) -> &Team {
        self.0.team()
    }

    #[inline(always)]
    unsafe fn advance(&mut self, tile: Tile) -> Items<(usize, T)> {
        // SAFETY: the caller's promise.
        let items = unsafe { self.0.advance(tile) };
        each(|i| tile.position(i).zip(items[i]))
    }
}

#[derive(Clone, Copy)]
pub struct Scan<P, F, T, const INCLUSIVE: bool> {
    values: P,
    join: F,
    carry: Carry<T>,
}

impl<P, F, T: Copy, const INCLUSIVE: bool> Scan<P, F, T, INCLUSIVE> {
    #[inline(always)]
    pub fn new(values: P, start: T, join: F) -> Self {
        Self { values, join, carry: carry_from(start) }
    }
}

impl<T, P, F, const INCLUSIVE: bool> Pass<T> for Scan<P, F, T, INCLUSIVE>
where
    T: Copy + Send + 'static,
    P: Pass<T>,
    F: Fn(T, T) -> T + Copy,
{
    #[inline(always)]
    fn team(&self) -> &Team {
        self.values.team()
    }

    #[inline(always)]
    unsafe fn advance(&mut self, tile: Tile) -> Items<T> {
        let Self { values, join, carry } = self;
        // SAFETY: the caller's promise.
        let (running, totals) = scan_packets(unsafe { values.advance(tile) }, join);
        // SAFETY: as above.
        let before = unsafe { carry.absorb::<true>(values.team(), tile, totals, join) };
        each(
            #[inline(always)]
            |i| {
                let own = running[i]?;
                let in_packet = match (INCLUSIVE, i % PACKET) {
                    (true, _) => Some(own),
                    (false, 0) => None,
                    (false, _) => running[i - 1],
                };
                joined(before[i / PACKET], in_packet, join)
            },
        )
    }
}

/// The most bytes of a value that threads exchange.
pub const VALUE_BYTES: usize = 128;

#[inline(always)]
fn carry_from<T: Copy>(start: T) -> Carry<T> {
    const {
        assert!(
            size_of::<T>() > 0 && size_of::<T>() <= VALUE_BYTES,
            "a row's reductions and scans join values of 1 to 128 bytes"
        );
    }
    Carry::new(start)
}

/// Scans each packet from left to right. Also returns their totals.
#[inline(always)]
fn scan_packets<T: Copy>(mut items: Items<T>, join: &impl Fn(T, T) -> T) -> (Items<T>, Packets<T>) {
    let totals = each(
        #[inline(always)]
        |packet| {
            let mut total = items[packet * PACKET]?;
            for i in 1..PACKET {
                if let Some(item) = items[packet * PACKET + i] {
                    total = join(total, item);
                    items[packet * PACKET + i] = Some(total);
                }
            }
            Some(total)
        },
    );
    (items, totals)
}

#[inline(always)]
pub fn reduce<T: Copy + Send + 'static>(
    values: impl Pass<T>,
    start: T,
    join: impl Fn(T, T) -> T,
) -> T {
    let (team, mut rest, mut carry) = (values.team(), values, carry_from(start));
    team.for_each_tile(
        #[inline(always)]
        // SAFETY: these are the team's tiles.
        |tile| unsafe {
            let (_, totals) = scan_packets(rest.advance(tile), &join);
            carry.absorb::<false>(team, tile, totals, &join);
        },
    );
    carry.total(&join)
}

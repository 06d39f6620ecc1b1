//! Divide and conquer for symmetric tridiagonal matrices, after Cuppen, and Gu and Eisenstat.
//!
//! A *node* of the [`tree`](super::tree) is its two children plus
//! ρ·z·zᵀ, where z is made of the left child's eigenvectors' last elements and the right one's first.
//! One level of the tree is merged by the kernels below, in their order. They work in `f64` for either
//! type, as their cost grows only with n². The host then multiplies the children's eigenvectors by
//! what [`write_merge`] wrote; the eigenvalues do not depend on that.

use cuda_std::number::Component;
use cuda_std::prelude::*;

use super::tree::{Column, Level, NONE, Pole, Row, Team};
use super::{add_each, precedes, secular, stride};

/// Merges the children's orders. It needs a thread for each row.
#[kernel]
pub unsafe fn order_poles(job: Level) {
    let Some(team) = Team::of(&job, 1) else { return };
    // SAFETY: the job's promise. The children are in order, so each thread finds a place of its own.
    unsafe {
        let child = |i: u32| -> Pole {
            if team.half > 1 {
                return *team.at(job.solved, i);
            }
            // A leaf is its diagonal element, less the ρ of the links on both sides.
            let (row, beside) = ((team.first_row + i) as usize, team.beside.add(i as usize));
            let before = if row > 0 { math::abs(*beside.sub(1)) } else { 0.0 };
            let after = if row + 1 < job.band.columns { math::abs(*beside) } else { 0.0 };
            Pole { value: *team.diagonal.add(i as usize) - before - after, z: 0.0, ends: [1.0; 2] }
        };
        let (Pole { value, ends, .. }, is_left) = (child(team.own), team.own < team.left);
        let (mut low, mut high) = if is_left { (team.left, team.len) } else { (0, team.left) };
        while low < high {
            let middle = low.midpoint(high);
            let is_before = precedes((child(middle).value, middle), (value, team.own));
            (low, high) = if is_before { (middle + 1, high) } else { (low, middle) };
        }
        let place = team.own + low - team.left;
        let (z, ends) = match is_left {
            true => (ends[1], [ends[0], if team.left == team.len { ends[1] } else { 0.0 }]),
            false => (math::copysign(1.0, team.link()) * ends[0], [0.0, ends[1]]),
        };
        *team.at(job.sorted, place) = Pole { value, z, ends };
        *team.at(job.rows, place) = Row { z, source: team.own, group: NONE };
    }
}

/// Sets aside the poles that are eigenvalues already: those whose z is negligible, or becomes so by a
/// rotation into the next. It needs a thread for each row, of which each node's first does the work.
#[kernel]
pub unsafe fn deflate(job: Level) {
    const AT_ONCE: u32 = 8;
    let Some(team) = Team::of(&job, 1).filter(|team| team.own == 0) else { return };
    // SAFETY: the job's promise. Each pole is either kept or set aside, so the two ends just meet.
    unsafe {
        let sorted = |i: u32| *team.at::<Pole>(job.sorted, i.min(team.len - 1));
        let rho = math::abs(team.link());
        let size = rho.max(math::abs(sorted(0).value)).max(math::abs(sorted(team.len).value));
        // The floor keeps squares from underflowing.
        let tolerance = 2.0 * f64::EPSILON * size.max(1e-30);
        let (mut kept, mut aside, mut waiting) = (0, team.len, None::<Pole>);
        let mut set_aside = |pole: Pole, row, group, factor, own| {
            aside -= 1;
            *team.at(job.poles, aside) = pole;
            *team.at(job.columns, aside) =
                Column { origin: pole.value, offset: 0.0, factor, own, row, group, rank: 0 };
        };
        stride(
            0,
            team.len,
            AT_ONCE,
            #[inline(always)]
            |first| {
                let mut poles = [sorted(first); AT_ONCE as usize];
                (1..AT_ONCE).for_each(|i| poles[i as usize] = sorted(first + i));
                for i in 0..AT_ONCE {
                    let (row, mut pole) = (first + i, poles[i as usize]);
                    if row >= team.len {
                        continue;
                    }
                    if rho * math::abs(pole.z) <= tolerance {
                        set_aside(pole, row, NONE, 0.0, 1.0);
                        continue;
                    }
                    if let Some(last) = waiting {
                        let (gap, squares) =
                            (pole.value - last.value, last.z * last.z + pole.z * pole.z);
                        if math::abs(gap * last.z * pole.z) <= tolerance * squares {
                            let (rest, joined, c, s) = rotated(last, pole, math::sqrt(squares));
                            set_aside(rest, row, kept, c / last.z, -s);
                            pole = joined;
                        } else {
                            *team.at(job.poles, kept) = last;
                            kept += 1;
                        }
                    }
                    (*team.at::<Row>(job.rows, row)).group = kept;
                    waiting = Some(pole);
                }
            },
        );
        if let Some(last) = waiting {
            *team.at(job.poles, kept) = last;
        }
        *team.at(job.kept, 0) = kept + u32::from(waiting.is_some());
    }
}

/// Rotates two poles so that the second has all of their z, which is `length`. Also gives the cosine
/// and the sine.
#[inline(always)]
fn rotated(a: Pole, b: Pole, length: f64) -> (Pole, Pole, f64, f64) {
    let (c, s) = (b.z / length, a.z / length);
    let shift = (b.value - a.value) * s * s;
    let mix = |p: f64, q: f64| [p * a.ends[0] + q * b.ends[0], p * a.ends[1] + q * b.ends[1]];
    let rest = Pole { value: a.value + shift, z: 0.0, ends: mix(c, -s) };
    (rest, Pole { value: (b.value - shift).max(a.value), z: length, ends: mix(s, c) }, c, s)
}

/// Solves the secular equation. This and the later kernels need a team for each row.
#[kernel]
pub unsafe fn find_roots(job: Level) {
    let Some(team) = Team::of(&job, job.lanes) else { return };
    // SAFETY: the job's promise.
    unsafe {
        let (kept, pole) = (*team.at::<u32>(job.kept, 0), |i| *team.at::<Pole>(job.poles, i));
        if team.own >= kept {
            return;
        }
        let above = (team.own + 1 < kept).then(|| pole(team.own + 1).value);
        let (origin, offset) = secular::root(
            math::abs(team.link()),
            pole(team.own).value,
            above,
            #[inline(always)]
            |origin, offset| {
                let add = |sums: &mut _, i| {
                    let distance = pole(i).value - origin - offset;
                    secular::add_term(sums, pole(i).z, distance, i <= team.own);
                };
                team.fold(kept, [0.0; 4], add, add_each)
            },
        );
        if team.lane == 0 {
            *team.at(job.columns, team.own) =
                Column { origin, offset, factor: 0.0, own: 0.0, row: NONE, group: NONE, rank: 0 };
        }
    }
}

/// Finds z anew from the roots, by Löwner's formula, which makes the eigenvectors orthogonal however
/// close the roots are.
#[kernel]
pub unsafe fn weigh_poles(job: Level) {
    let Some(team) = Team::of(&job, job.lanes) else { return };
    // SAFETY: the job's promise.
    unsafe {
        let (kept, pole) = (*team.at::<u32>(job.kept, 0), |i| *team.at::<Pole>(job.poles, i));
        if team.own >= kept {
            return;
        }
        let Pole { value, z, .. } = pole(team.own);
        let multiply = |product: &mut f64, i| {
            let Column { origin, offset, .. } = *team.at(job.columns, i);
            let gap = if i == team.own { 1.0 } else { value - pole(i).value };
            *product *= (value - origin - offset) / gap;
        };
        let product = team.fold(kept, 1.0, multiply, |a, b| a * b);
        if team.lane == 0 {
            *team.at(job.weights, team.own) = math::sqrt(math::abs(product)) / math::abs(z);
        }
    }
}

/// The element of a root's eigenvector that belongs to a kept pole, over that pole's z and before
/// normalising.
#[inline(always)]
unsafe fn component(job: &Level, team: &Team, pole: u32, origin: f64, offset: f64) -> f64 {
    // SAFETY: the caller's promise.
    unsafe {
        let distance = (*team.at::<Pole>(job.poles, pole)).value - origin - offset;
        *team.at::<f64>(job.weights, pole) / distance
    }
}

/// Normalises the eigenvectors, finds their ends, and puts the eigenvalues in order.
#[kernel]
pub unsafe fn finish_merge(job: Level) {
    let Some(team) = Team::of(&job, job.lanes) else { return };
    // SAFETY: the job's promise. Teams read only those fields of others' columns that none writes.
    unsafe {
        let (kept, pole) = (*team.at::<u32>(job.kept, 0), |i| *team.at::<Pole>(job.poles, i));
        let column = |i| team.at::<Column>(job.columns, i);
        let value = |i| (*column(i)).origin + (*column(i)).offset;
        let Column { origin, offset, mut factor, .. } = *column(team.own);
        let mut ends = pole(team.own).ends;
        if team.own < kept {
            let add = |sums: &mut [f64; 4], i| {
                let element = pole(i).z * component(&job, &team, i, origin, offset);
                let [first, last] = pole(i).ends;
                *sums = add_each(*sums, [element * element, element * first, element * last, 0.0]);
            };
            let [squares, first, last, _] = team.fold(kept, [0.0; 4], add, add_each);
            factor = 1.0 / math::sqrt(squares);
            ends = [first * factor, last * factor];
        }
        // NaN has no fixed bits, and every team must see each value alike.
        let key = |i| (value(i).min(f64::INFINITY), i);
        let own = key(team.own);
        let count = |rank: &mut u32, i| *rank += u32::from(precedes(key(i), own));
        let rank = team.fold(team.len, 0, count, |a, b| a + b);
        if team.lane == 0 {
            ((*column(team.own)).factor, (*column(team.own)).rank) = (factor, rank);
            *team.at(job.solved, rank) = Pole { value: own.0, z: 0.0, ends };
        }
    }
}

/// Writes the node's eigenvectors in terms of its children's.
#[kernel(T = [f32, f64])]
pub unsafe fn write_merge<T: Component>(job: Level) {
    let Some(team) = Team::of(&job, job.lanes) else { return };
    // SAFETY: the job's promise; sources and ranks are both permutations.
    unsafe {
        let kept = *team.at::<u32>(job.kept, 0);
        let Row { z, source, group } = *team.at(job.rows, team.own);
        stride(team.lane, team.len, team.lanes, |i| {
            let column: Column = *team.at(job.columns, i);
            let element = if column.row == team.own {
                column.own
            } else if (i < kept) & (group != NONE) {
                z * component(&job, &team, group, column.origin, column.offset) * column.factor
            } else if (column.group == group) & (group != NONE) & (team.own < column.row) {
                z * column.factor
            } else {
                0.0
            };
            *job.merges.at(team.node, source as usize, column.rank as usize) = element.cast::<T>();
        });
    }
}

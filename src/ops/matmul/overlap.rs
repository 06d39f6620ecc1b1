//! Whether two views of one memory share an element, when their rows interleave: two blocks of one
//! matrix usually do not.

use smallvec::SmallVec;

use crate::array::{Layout, Untyped};

/// The search gives up, and answers yes, after this many steps. Blocks of a stack take at most 15.
const MOST_STEPS: usize = 64;

/// Exact for blocks of one stack of matrices, transposed or not, and never wrongly false.
pub fn shares_elements(a: &Untyped, b: &Untyped) -> bool {
    a.may_overlap(b)
        && (a.dtype.size() != b.dtype.size() || meet(&a.layout_in_root(), &b.layout_in_root()))
}

/// Whether some steps up from `a`'s lowest element and down from `b`'s highest cover the distance
/// between those two. The layouts' spans must overlap.
fn meet(a: &Layout, b: &Layout) -> bool {
    // Each stride, and how often it can be taken.
    let mut moves = SmallVec::<[(usize, usize); 8]>::new();
    for (len, stride) in a.axes().chain(b.axes()).filter(|&(len, stride)| len > 1 && stride != 0) {
        match moves.iter_mut().find(|(known, _)| *known == stride.unsigned_abs()) {
            Some((_, times)) => *times += len - 1,
            None => moves.push((stride.unsigned_abs(), len - 1)),
        }
    }
    moves.sort_unstable();
    covers(&moves, b.span().end - 1 - a.span().start, &mut { MOST_STEPS })
}

/// Tries each count of the longest stride that leaves a distance within the others' reach.
fn covers(moves: &[(usize, usize)], distance: usize, steps: &mut usize) -> bool {
    let Some((&(stride, times), others)) = moves.split_last() else { return distance == 0 };
    let reach = others.iter().map(|&(stride, times)| stride * times).sum();
    (distance.saturating_sub(reach).div_ceil(stride)..=times.min(distance / stride)).any(|count| {
        *steps = steps.saturating_sub(1);
        *steps == 0 || covers(others, distance - count * stride, steps)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_of_a_stack_meet_only_if_their_ranges_do() {
        let whole = Layout::contiguous(&[2, 4, 5]).unwrap();
        let ranges = |len| (0..len).flat_map(move |from| (from + 1..=len).map(move |to| from..to));
        let blocks: Vec<_> = ranges(4)
            .flat_map(|rows| ranges(5).map(move |columns| [rows.clone(), columns]))
            .collect();
        let view = |[rows, columns]: &[std::ops::Range<usize>; 2]| {
            whole.narrowed(1, rows.clone()).narrowed(2, columns.clone())
        };
        for a in &blocks {
            for b in &blocks {
                let expected = (0..2).all(|i| a[i].start < b[i].end && b[i].start < a[i].end);
                assert_eq!(
                    meet(&view(a), &view(b).swapped(1, 2).flipped(1)),
                    expected,
                    "{a:?} {b:?}"
                );
            }
        }
    }

    #[test]
    fn a_long_search_ends_with_yes() {
        let every = |offset, stride| Layout::from_axes(offset, [(1000, stride)]).unwrap();
        assert!(!meet(&every(0, 2), &every(1, 2)));
        assert!(meet(&every(0, 4), &every(1, 6)));
    }
}

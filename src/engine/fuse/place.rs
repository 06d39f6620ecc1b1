//! Following a view back through the record that wrote its elements.

use smallvec::SmallVec;

use super::super::record::Record;
use crate::backend::plan::{Axes, Strides, simplify};

/// Where a port is at each point of a kernel's loop: an offset, and a stride for each axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub offset: i64,
    pub strides: Strides,
}

/// The axes of a record's outputs, merged as far as its ports allow, in the order of memory.
pub struct Domain {
    /// The first output's strides are positive.
    axes: Axes,
    /// Where each port starts.
    origins: Strides,
}

impl Domain {
    pub fn of(record: &Record) -> Self {
        let output = record.input_count();
        let mut origins: Strides = record.ports.iter().map(|port| port.address as i64).collect();
        let mut axes: Axes = record.axes_where(false).cloned().collect();
        for axis in axes.iter_mut().filter(|axis| axis.strides[output] < 0) {
            for (origin, stride) in origins.iter_mut().zip(&mut axis.strides) {
                *origin += *stride * (axis.len as i64 - 1);
                *stride = -*stride;
            }
        }
        simplify(&mut axes, record.ports.len(), output);
        axes.retain(|axis| axis.len > 1);
        Self { axes, origins }
    }

    /// Cuts a distance in port `output` into steps along each axis, if it is made of such.
    fn steps(&self, output: usize, distance: i64) -> Option<Strides> {
        let (mut left, mut steps) = (distance, Strides::from_elem(0, self.axes.len()));
        for (axis, steps) in self.axes.iter().zip(&mut steps).rev() {
            *steps = left / axis.strides[output];
            left %= axis.strides[output];
        }
        (left == 0).then_some(steps)
    }

    /// The place of every port, such that port `output` is at `place` throughout a loop with these
    /// lengths. `None` if no strides express that, or if `place` leaves the output.
    ///
    /// However the steps were found, they are right once they stay inside the axes: the output is
    /// then at `place`, and it has each of its elements at just one point.
    pub fn invert(
        &self,
        output: usize,
        place: &Place,
        lens: &[u64],
    ) -> Option<SmallVec<[Place; 4]>> {
        let start = self.steps(output, place.offset - self.origins[output])?;
        let steps: SmallVec<[Strides; 4]> = place
            .strides
            .iter()
            .map(|&stride| self.steps(output, stride))
            .collect::<Option<_>>()?;
        for (at, axis) in self.axes.iter().enumerate() {
            let reaches = steps.iter().zip(lens).map(|(steps, &len)| steps[at] * (len as i64 - 1));
            let (low, high) = reaches.fold((start[at], start[at]), |(low, high), reach| {
                (low + reach.min(0), high + reach.max(0))
            });
            if low < 0 || high >= axis.len as i64 {
                return None;
            }
        }
        let place = |(port, origin): (usize, &i64)| {
            let distance = |steps: &Strides| {
                self.axes
                    .iter()
                    .zip(steps)
                    .map(|(axis, steps)| axis.strides[port] * steps)
                    .sum::<i64>()
            };
            Place {
                offset: origin + distance(&start),
                strides: steps.iter().map(distance).collect(),
            }
        };
        Some(self.origins.iter().enumerate().map(place).collect())
    }
}

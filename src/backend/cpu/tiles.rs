//! An elementwise loop with a transposed input, cut into tiles. Walked row by row, such an input
//! would cost a cache line for each element.

use super::buffer::{Buffer, Strided, copy};
use crate::backend::plan::{MapPlan, volume};

/// A tile's rows and columns are long enough for the processor to fetch ahead along them, while it
/// stays in the second-level cache.
const HEIGHT: u64 = 256;
const WIDTH: u64 = 256;

/// With fewer rows, a column is less than a cache line of `f32`.
const FEWEST_ROWS: u64 = 16;

/// Added to each row of a turned tile, so that a column does not fall into one set of the cache.
const PADDING: u64 = 64;

/// A loop whose second axis is the one along which a transposed input lies.
pub struct Tiled(MapPlan);

impl Tiled {
    /// `None` if no input is transposed, or if the lines of a row stay in the cache anyway.
    pub fn new(plan: &MapPlan) -> Option<Self> {
        if plan.axes[0].len < WIDTH {
            return None;
        }
        let rows = plan.transposed_axis().filter(|&rows| plan.axes[rows].len >= FEWEST_ROWS)?;
        let mut plan = plan.clone();
        plan.axes.swap(1, rows);
        Some(Self(plan))
    }

    /// The tiles down a matrix, and across it.
    fn grid(&self) -> [u64; 2] {
        [self.0.axes[1].len.div_ceil(HEIGHT), self.0.axes[0].len.div_ceil(WIDTH)]
    }

    pub fn count(&self) -> u64 {
        self.grid().iter().product::<u64>() * volume(&self.0.axes[2..])
    }

    /// Room for one tile at a time.
    pub fn tile(&self) -> Tile<'_> {
        let mut plan = self.0.clone();
        plan.axes.truncate(2);
        let mut turned = Vec::new();
        for (i, port) in self.0.ports[..plan.inputs].iter().enumerate() {
            let [columns, rows] = &mut plan.axes[..] else { unreachable!() };
            if port.is_streamed() && columns.strides[i] != 0 && rows.spread(i) < columns.spread(i) {
                let bytes = port.kind.bytes() as u64;
                let pitch = WIDTH * bytes + PADDING;
                (columns.strides[i], rows.strides[i]) = (bytes as i64, pitch as i64);
                turned.push((i, Buffer::new((pitch * HEIGHT.min(rows.len)) as usize)));
            }
        }
        Tile { whole: self, plan, turned }
    }
}

pub struct Tile<'a> {
    whole: &'a Tiled,
    /// The loop over the tile. Only its addresses and lengths change.
    pub plan: MapPlan,
    /// The ports that it reads from a copy with contiguous rows.
    turned: Vec<(usize, Buffer)>,
}

impl Tile<'_> {
    /// Makes this tile `number`, and copies its transposed inputs.
    ///
    /// # Safety
    ///
    /// The whole loop must have that tile, and its inputs must be live.
    pub unsafe fn load(&mut self, number: u64) {
        let (MapPlan { ports, axes, .. }, [down, across]) = (&self.whole.0, self.whole.grid());
        let (row, column) = (number % down * HEIGHT, number / down % across * WIDTH);
        let matrix = number / down / across;
        let first = (matrix * axes[1].len + row) * axes[0].len + column;
        let mut addresses = self.whole.0.addresses(first);

        let (height, width) = (HEIGHT.min(axes[1].len - row), WIDTH.min(axes[0].len - column));
        (self.plan.axes[1].len, self.plan.axes[0].len) = (height, width);
        for (i, buffer) in &self.turned {
            let (bytes, pitch) = (ports[*i].kind.bytes(), self.plan.axes[1].strides[*i]);
            let first = std::mem::replace(&mut addresses[*i], buffer.address());
            for column in 0..width {
                let to = Strided(buffer.address() + column * bytes as u64, pitch);
                let from = first.wrapping_add_signed(column as i64 * axes[0].strides[*i]);
                // SAFETY: the column lies within the input, and within the buffer.
                unsafe { copy(to, Strided(from, axes[1].strides[*i]), bytes, height as usize) };
            }
        }
        self.plan
            .ports
            .iter_mut()
            .zip(addresses)
            .for_each(|(port, address)| port.address = address);
    }
}

//! Discrete Fourier transforms, and direct convolution.
//!
//! A [`Pass`] reads many *lines* once, transforms each within one block, and writes them once. Its
//! length, layout and role are run-time values, so two kernels serve every transform:
//!
//! | Kernel | Lengths | Between stages, a line is in |
//! |---|---|---|
//! | [`power_of_two`] | 32 to 16,384 | registers |
//! | [`mixed_radix`] | any with small prime factors | shared memory |
//!
//! Both follow Stockham's order, which needs no bit reversal. After stages whose radices multiply
//! to `done`, butterfly `j` of a stage of radix `R` reads the points `j + r·len/R`, turns each by
//! `r·(j mod done)` parts in `done·R` of a circle, and writes `(j div done)·done·R + (j mod done) +
//! r·done`. Only the forward transform exists: the inverse conjugates its input and its output.
//!
//! Every kernel here is unsafe for one reason: its parameter must describe live memory of the
//! kernel's type, aligned to whole points, and the launch must have its threads and shared memory.

#![expect(clippy::missing_safety_doc, reason = "stated once, above")]
#![expect(clippy::needless_range_loop, reason = "constant indices keep arrays in registers")]

mod butterfly;
pub mod chirp;
mod circle;
pub mod direct;
mod lines;
pub mod mixed_radix;
mod pass;
mod point;
mod port;
pub mod power_of_two;
pub mod real;
mod stage;

pub use circle::Circle;
pub use lines::{LineAxis, Lines, MAX_LINE_AXES, Seat, Seating};
pub use pass::{Pass, max_threads};
pub use point::Point;
pub use port::{Format, Port};

//! Array programs made up from a seed.
//!
//! What a program does depends on its seeds and on shapes, never on elements, so it does the same
//! whether or not it is fused.

mod operands;
mod operations;
mod writes;

use cuprum::{DType, Device, Graph, Result, Stream};
use fastrand::Rng;

use super::any::Any;

/// What the host saw: the bits of an array, the node count of a graph, or the text of an error.
pub type Sight = std::result::Result<Vec<u64>, String>;

#[derive(Clone, Copy)]
pub struct Seed {
    /// Chooses the operations.
    pub structure: u64,
    /// Chooses the exact sizes, the elements and the scalars.
    pub data: u64,
    /// About the most elements in an array.
    pub most: usize,
}

pub struct Program {
    choices: Rng,
    data: Rng,
    lens: [usize; 3],
    most: usize,
    /// Whether it has more operations than a stream defers at once.
    is_long: bool,
    /// The type that most arrays have, so that chains need no casts.
    favourite: DType,
    arrays: Vec<Any>,
    streams: [Stream; 2],
    in_capture: bool,
    fuses: bool,
    sights: Vec<Sight>,
    pub log: Vec<String>,
}

impl Program {
    /// Runs the program on the current device, and returns all that it saw and did. With `captured`,
    /// its operations run as graphs.
    pub fn run(seed: Seed, fuses: bool, captured: bool) -> Result<(Vec<Sight>, Vec<String>)> {
        let (mut choices, mut data) = (Rng::with_seed(seed.structure), Rng::with_seed(seed.data));
        // Long programs are rare and their arrays small, as they need many kernels.
        let is_long = choices.u8(..50) == 0;
        let most = if is_long { seed.most.min(200) } else { seed.most };
        let mut room = most;
        let mut lens = [(); 3].map(|()| {
            let (low, high) = match choices.u8(..10) {
                0 | 1 => (choices.usize(2..=8), 0),
                2..5 => (9, 40),
                5..8 => (41, 300),
                8 => (301, 5000),
                _ => (room / 16, room / 2),
            };
            let len = data.usize(low..=high.max(low)).min(room).max(2);
            let len = if high > 0 && choices.bool() { len.next_multiple_of(8) } else { len };
            room = (room / len).max(2);
            len
        });
        choices.shuffle(&mut lens);
        let favourite =
            if choices.bool() { DType::F32 } else { Any::TYPES[choices.usize(..Any::TYPES.len())] };
        let streams = [Stream::new()?, Stream::new()?];
        let (arrays, sights, log) = Default::default();
        let mut program = Self {
            choices,
            data,
            lens,
            most,
            is_long,
            favourite,
            arrays,
            streams,
            in_capture: false,
            fuses,
            sights,
            log,
        };
        // The device's default stream is shared with other tests, whose operations would mix in.
        Stream::new()?.scope(|| {
            (0..program.choices.usize(2..5)).try_for_each(|_| program.input())?;
            let steps = program.choices.usize(if is_long { 200..220 } else { 3..20 });
            if captured {
                program.capture(steps)?
            } else {
                program.steps(steps)
            }
            program.arrays.clone().iter().for_each(|array| program.look_at(array));
            Ok((program.sights, program.log))
        })
    }

    fn look_at(&mut self, array: &Any) {
        self.sights.push(array.bits().map_err(|error| error.to_string()));
    }

    fn steps(&mut self, count: usize) {
        if !self.fuses {
            return cuprum::unfused(|| (0..count).for_each(|_| self.step()));
        }
        (0..count).for_each(|_| self.step());
    }

    fn step(&mut self) {
        let (choice, count) = (self.choices.u8(..100), self.choices.usize(1..6));
        let outcome = match choice {
            // The other steps start deferred work, which should have time to pile up.
            _ if self.is_long && self.choices.u8(..20) > 0 => self.operation(),
            0..3 if !self.in_capture => {
                let array = self.pick();
                self.log.push("look".into());
                self.look_at(&array);
                Ok(())
            }
            3..6 => {
                self.log.push(format!("{count} steps on another stream"));
                self.streams[self.choices.usize(..2)].clone().scope(|| self.steps(count));
                Ok(())
            }
            6..8 if !self.in_capture => {
                self.log.push(format!("{count} steps on another thread"));
                let stream = self.streams[0].clone();
                let work = || {
                    stream.make_current();
                    self.steps(count);
                };
                std::thread::scope(|scope| scope.spawn(work).join().unwrap());
                Ok(())
            }
            8..10 if !self.in_capture => self.capture(count + 3),
            _ => self.operation(),
        };
        if let Err(error) = outcome {
            self.sights.push(Err(error.to_string()));
        }
    }

    /// The second launch sees what the first has done to the inputs.
    fn capture(&mut self, count: usize) -> Result<()> {
        self.log.push(format!("{count} steps in a graph on {}", Device::current()?));
        self.in_capture = true;
        let captured = Graph::capture(|| {
            self.steps(count);
            Ok(())
        });
        self.in_capture = false;
        let (graph, ()) = captured?;
        self.log.push(graph.explain());
        self.sights.push(Ok(vec![graph.node_count() as u64]));
        graph.launch()?;
        graph.launch()
    }
}

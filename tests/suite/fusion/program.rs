//! Array programs made up from a seed.
//!
//! What a program does depends on its seeds and on shapes, never on elements, so it does the same
//! whether or not it is fused.

use cuprum::ndarray::SliceInfoElem;
use cuprum::{Array, Axes, DType, Device, Element, Graph, Result, Stream, map, reduce};
use fastrand::Rng;

use super::any::{Any, typed};
use crate::kernels::{faults, functions};
use crate::support::random_view;

/// What the host saw: the bits of an array, or the text of an error.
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
    /// The type that most arrays have, so that chains need no casts.
    favourite: DType,
    arrays: Vec<Any>,
    streams: [Stream; 2],
    in_capture: bool,
    fuses: bool,
    sights: Vec<Sight>,
    pub log: Vec<String>,
}

fn scalar<T: Element>(_like: &Array<T>, value: f32) -> T {
    value.cast()
}

fn broadcasts_to(from: &[usize], to: &[usize]) -> bool {
    from.len() <= to.len() && from.iter().rev().zip(to.iter().rev()).all(|(a, b)| a == b || *a == 1)
}

fn sliced(x: &Any, axis: usize, start: usize, end: usize, step: isize) -> Result<Any> {
    let mut parts = vec![SliceInfoElem::from(..); axis + 1];
    parts[axis] = SliceInfoElem::Slice { start: start as isize, end: Some(end as isize), step };
    typed!(all | x | x.slice(&parts).map(Any::from))
}

impl Program {
    /// Runs the program on the current device, and returns all that it saw and did. With `captured`,
    /// its operations run as graphs.
    pub fn run(seed: Seed, fuses: bool, captured: bool) -> Result<(Vec<Sight>, Vec<String>)> {
        let (mut choices, mut data) = (Rng::with_seed(seed.structure), Rng::with_seed(seed.data));
        let mut room = seed.most;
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
        let favourite = if choices.bool() { DType::F32 } else { Any::TYPES[choices.usize(..10)] };
        let streams = [Stream::new()?, Stream::new()?];
        let (arrays, sights, log) = Default::default();
        let mut program = Self {
            choices,
            data,
            lens,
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
            let steps = program.choices.usize(3..20);
            if captured {
                program.capture(steps)?
            } else {
                program.steps(steps)
            }
            program.arrays.clone().iter().for_each(|array| program.look_at(array));
            Ok((program.sights, program.log))
        })
    }

    fn shape(&mut self) -> Vec<usize> {
        let [a, b, c] = self.lens;
        match self.choices.u8(..12) {
            0..5 => vec![b, c],
            5 | 6 => vec![a, b, c],
            7 | 8 => vec![c],
            9 => vec![b, 1],
            10 => vec![a, 1, c],
            _ => vec![],
        }
    }

    fn dtype(&mut self) -> DType {
        if self.choices.u8(..4) > 0 { self.favourite } else { Any::TYPES[self.choices.usize(..10)] }
    }

    fn input(&mut self) -> Result<()> {
        let (shape, dtype, data) = (self.shape(), self.dtype(), &mut self.data);
        let mut value = || match data.u16(..4000) {
            0 => f32::NAN,
            1..40 => [0.0, -0.0, 1.0][data.usize(..3)],
            _ => data.f32() * 20.0 - 8.0,
        };
        let array = match (self.choices.u8(..3), dtype) {
            (0, DType::F32) => random_view(&mut self.choices.fork(), &shape, |_| value())?.0.into(),
            _ => {
                let values: Vec<f32> =
                    std::iter::repeat_with(value).take(shape.iter().product()).collect();
                Any::from(Array::from_slice(&values)?.reshape(&shape)?).to_type(dtype)?
            }
        };
        self.log.push(format!("input {dtype} {shape:?}"));
        self.arrays.push(array);
        Stream::current()?.flush()
    }

    fn look_at(&mut self, array: &Any) {
        self.sights.push(array.bits().map_err(|error| error.to_string()));
    }

    /// An array, most often the latest. Most often the program then lets go of it.
    fn pick(&mut self) -> Any {
        let count = self.arrays.len();
        let at = if self.choices.bool() { count - 1 } else { self.choices.usize(..count) };
        self.log.push(format!(
            "  uses {at}: {} {:?}",
            self.arrays[at].dtype(),
            self.arrays[at].shape()
        ));
        if count > 2 && self.choices.u8(..3) > 0 {
            self.arrays.remove(at)
        } else {
            self.arrays[at].clone()
        }
    }

    /// An array of `x`'s type that broadcasts to its shape, and may well share its memory.
    fn partner(&mut self, x: &Any) -> Result<Any> {
        let fitting =
            (0..self.arrays.len()).filter(|&at| broadcasts_to(self.arrays[at].shape(), x.shape()));
        let fitting: Vec<usize> = fitting.collect();
        let (axis, shape) = (self.choices.usize(..x.shape().len().max(1)), x.shape());
        match self.choices.u8(..8) {
            0 if !shape.is_empty() => sliced(x, axis, 0, shape[axis], -1),
            1 if !shape.is_empty() && shape[axis] > 0 => sliced(x, axis, 0, 1, 1),
            2 | 3 => self.reduction(x, true)?.to_type(x.dtype()),
            _ if fitting.is_empty() => Ok(x.clone()),
            _ => {
                let at = fitting[self.choices.usize(..fitting.len())];
                self.log.push(format!("  and {at}"));
                self.arrays[at].to_type(x.dtype())
            }
        }
    }

    fn view(&mut self, x: &Any) -> Result<Any> {
        let (shape, choice) = (x.shape().to_vec(), self.choices.u8(..10));
        let axis = self.choices.usize(..shape.len().max(1));
        self.log.push(format!("view {choice} of axis {axis}"));
        let len = shape.get(axis).copied().unwrap_or(0);
        let mut order: Vec<usize> = (0..shape.len()).collect();
        self.choices.shuffle(&mut order);
        match choice {
            0 if len > 1 => sliced(x, axis, 1, len, 1),
            1 if len > 1 => sliced(x, axis, 0, len - 1, 1),
            2 if len > 1 => sliced(x, axis, 0, len, [2, -1, -2][self.choices.usize(..3)]),
            3 | 4 => typed!(all | x | x.permute(&order).map(Any::from)),
            5 => typed!(all | x | x.reshape([x.len()]).map(Any::from)),
            6 => typed!(
                all | x
                    | x.reshape(Vec::from_iter(order.iter().map(|&at| shape[at]))).map(Any::from)
            ),
            7 if shape.len() < 3 => {
                typed!(all | x | x.broadcast_to([&[3], &shape[..]].concat()).map(Any::from))
            }
            8 if shape.len() < 4 => typed!(all | x | x.insert_axis(axis).map(Any::from)),
            _ => Ok(x.clone()),
        }
    }

    fn unary(&mut self, x: &Any) -> Result<Any> {
        let (choice, value) = (self.choices.u8(..16), self.data.f32() * 4.0 + 1.0);
        self.log.push(format!("unary {choice}"));
        let result = match choice {
            0 => typed!(floats | x | x.exp().map(Any::from)),
            1 => typed!(floats | x | x.abs()?.sqrt().map(Any::from)),
            2 => typed!(floats | x | x.tanh().map(Any::from)),
            3 => typed!([F32 F16] | x | x.sin().map(Any::from)),
            4 => typed!(numbers | x | x.try_neg().map(Any::from)),
            5..8 => typed!(numbers | x | x.try_mul(scalar(x, value)).map(Any::from)),
            8 | 9 => typed!(numbers | x | x.try_add(scalar(x, value)).map(Any::from)),
            10 => Some(typed!(all | x | x.gt(scalar(x, value)).map(Any::from))),
            11 => Some(typed!(all | x | x.copy().map(Any::from))),
            12 => typed!(
                [F32]
                    | x
                    | map(faults::positive, &x.is_nan()?.cast::<f32>()?.try_add(value)?)
                        .map(Any::from)
            ),
            _ => None,
        };
        result.unwrap_or_else(|| x.to_type(self.dtype()))
    }

    fn binary(&mut self, x: &Any, y: &Any) -> Result<Any> {
        let choice = self.choices.u8(..12);
        self.log.push(format!("binary {choice} with {:?}", y.shape()));
        let result = match (choice, x, y) {
            (0..3, ..) => typed!(numbers | x, y | x.try_add(y).map(Any::from)),
            (3 | 4, ..) => typed!(numbers | x, y | y.try_sub(x).map(Any::from)),
            (5 | 6, ..) => typed!(numbers | x, y | x.try_mul(y).map(Any::from)),
            (7, ..) => typed!(numbers | x, y | x.try_div(y).map(Any::from)),
            (8, ..) => Some(typed!(all | x, y | x.lt(y)?.select(x, y).map(Any::from))),
            (9, Any::F32(x), Any::F32(y)) => {
                Some(map(functions::pipeline, (x, y, 0.5)).map(Any::from))
            }
            (10, Any::F32(x), _) => {
                Some(map(functions::add_reversed, (x, &x.try_mul(2.0)?)).map(Any::from))
            }
            (9.., Any::I32(x), Any::I32(y)) => {
                let (quotient, remainder, greater) = map(functions::divide, (x, y))?;
                self.arrays.extend(self.choices.bool().then(|| greater.into()));
                Some(quotient.try_add(remainder).map(Any::from))
            }
            _ => None,
        };
        result.unwrap_or_else(|| typed!(all | x, y | x.maximum(y).map(Any::from)))
    }

    fn reduction(&mut self, x: &Any, keep: bool) -> Result<Any> {
        let (count, choice) = (x.shape().len(), self.choices.u8(..12));
        let axes: Vec<usize> = match self.choices.u8(..4) {
            0 | 1 => count.checked_sub(1).into_iter().collect(),
            _ => (0..count).filter(|_| self.choices.u8(..3) > 0).collect(),
        };
        self.log.push(format!("reduction {choice} over {axes:?}, kept: {keep}"));
        let axes = if keep { Axes::keep(axes) } else { axes.into() };
        match (choice, x) {
            (0 | 1, _) => typed!(all | x | x.max_axis(axes).map(Any::from)),
            (2, _) => typed!(all | x | x.mean_axis(axes).map(Any::from)),
            (3, _) => typed!(all | x | x.var_axis(axes, 0).map(Any::from)),
            (4, _) => typed!(all | x | x.argmin_axis(axes).map(Any::from)),
            (5, Any::F32(x)) => reduce(functions::variance, x, axes).map(Any::from),
            (6, Any::F32(x)) => reduce(functions::distance, (x, 1.5), axes).map(Any::from),
            (7, Any::F32(x)) => x.norm_axis(axes).map(Any::from),
            (7, Any::F16(x)) => x.norm_axis(axes).map(Any::from),
            (5.., Any::Bool(x)) => x.any_axis(axes).map(Any::from),
            _ => typed!(all | x | x.sum_axis(axes).map(Any::from)),
        }
    }

    /// Two views of `x` with one shape, a step apart.
    fn neighbours(&mut self, x: &Any) -> Result<[Any; 2]> {
        let axis = self.choices.usize(..x.shape().len().max(1));
        self.log.push(format!("neighbours on axis {axis}"));
        let mut pair = match x.shape().get(axis) {
            Some(&len) if len > 1 => [sliced(x, axis, 1, len, 1)?, sliced(x, axis, 0, len - 1, 1)?],
            _ => [x.clone(), x.clone()],
        };
        self.choices.shuffle(&mut pair);
        Ok(pair)
    }

    fn write(&mut self, target: &Any, source: &Any) -> Result<()> {
        let (x, y, adds) = (target, source, self.choices.bool());
        self.log.push(format!("write {:?} into {:?}, adding: {adds}", y.shape(), x.shape()));
        let added = if adds { typed!(numbers | x, y | x.clone().try_add_assign(y)) } else { None };
        added.unwrap_or_else(|| typed!(all | x, y | x.clone().assign(y)))
    }

    fn operation(&mut self) -> Result<()> {
        let x = &self.pick();
        let result = match self.choices.u8(..100) {
            0..22 => self.unary(x)?,
            22..48 => self.partner(x).and_then(|y| self.binary(x, &y))?,
            48..60 => self.view(x)?,
            60..70 => {
                let keep = self.choices.bool();
                self.reduction(x, keep)?
            }
            70..77 => self.neighbours(x).and_then(|[a, b]| self.binary(&a, &b))?,
            77..85 => {
                let target = self.view(x)?;
                self.partner(&target).and_then(|source| self.write(&target, &source))?;
                x.clone()
            }
            85..88 => {
                // Time steps of a stencil, between which the array may be read or written.
                let [target, beside] = self.neighbours(x)?;
                for _ in 0..self.choices.usize(2..6) {
                    self.binary(&target, &beside)?
                        .to_type(x.dtype())
                        .and_then(|next| self.write(&target, &next))?;
                    match self.choices.u8(..8) {
                        0 => self.unary(x).map(|seen| self.arrays.push(seen))?,
                        1 => self.partner(x).and_then(|other| self.write(x, &other))?,
                        _ => {}
                    }
                }
                x.clone()
            }
            88..93 => {
                // What is computed from a view is written over its neighbour, perhaps after that has changed.
                let [target, beside] = self.neighbours(x)?;
                let source = self.unary(&beside)?.to_type(x.dtype())?;
                if self.choices.u8(..3) == 0 {
                    self.partner(x).and_then(|other| self.write(x, &other))?;
                }
                self.write(&target, &source)?;
                x.clone()
            }
            93..96 => {
                let shape = self.shape();
                self.log.push(format!("create {shape:?}"));
                match self.choices.u8(..4) {
                    0 => Array::<f32>::empty(shape)?.into(),
                    1 => Array::full(shape, self.data.f32())?.into(),
                    2 => Array::<f32>::random(shape, self.data.u64(..))?.into(),
                    _ => Array::<i32>::arange(shape.iter().product())?.reshape(shape)?.into(),
                }
            }
            96 | 97 if !x.shape().is_empty() => {
                self.log.push("cumsum".into());
                typed!([F32 I32] | x | x.cumsum_axis(0).map(Any::from)).unwrap_or(Ok(x.clone()))?
            }
            _ => x.clone(),
        };
        self.arrays.push(result);
        Ok(())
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
        graph.launch()?;
        graph.launch()
    }
}

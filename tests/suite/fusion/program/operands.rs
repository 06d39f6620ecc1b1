//! The arrays that a program works on: new ones, those that it holds, and views of them.

use cuprum::ndarray::SliceInfoElem;
use cuprum::{Array, DType, Result, Stream};

use super::Program;
use crate::fusion::any::{Any, typed};
use crate::support::random_view;

fn broadcasts_to(from: &[usize], to: &[usize]) -> bool {
    from.len() <= to.len() && from.iter().rev().zip(to.iter().rev()).all(|(a, b)| a == b || *a == 1)
}

pub(super) fn sliced(x: &Any, axis: usize, start: usize, end: usize, step: isize) -> Result<Any> {
    let mut parts = vec![SliceInfoElem::from(..); axis + 1];
    parts[axis] = SliceInfoElem::Slice { start: start as isize, end: Some(end as isize), step };
    typed!(all | x | x.slice(&parts).map(Any::from))
}

impl Program {
    fn shape(&mut self) -> Vec<usize> {
        let [a, b, c] = self.lens;
        match self.choices.u8(..52) {
            0..20 => vec![b, c],
            20..28 => vec![a, b, c],
            28..36 => vec![c],
            36..40 => vec![b, 1],
            40..44 => vec![a, 1, c],
            44 | 45 => (0..8).map(|_| [1, 2, 2, 2, 2, 3][self.choices.usize(..6)]).collect(),
            46 => vec![0, c],
            47 => vec![b, 0],
            _ => vec![],
        }
    }

    pub(super) fn dtype(&mut self) -> DType {
        if self.choices.u8(..4) > 0 {
            self.favourite
        } else {
            Any::TYPES[self.choices.usize(..Any::TYPES.len())]
        }
    }

    pub(super) fn input(&mut self) -> Result<()> {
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
                let real = Array::from_slice(&values)?.reshape(&shape)?;
                match dtype.is_complex() {
                    true => Any::from(Array::from_parts(&real, real.flip(..)?)?),
                    false => Any::from(real),
                }
                .to_type(dtype)?
            }
        };
        self.log.push(format!("input {dtype} {shape:?}"));
        self.arrays.push(array);
        Stream::current()?.flush()
    }

    /// An array that a kernel fills, if anything does.
    pub(super) fn create(&mut self) -> Result<Any> {
        let shape = self.shape();
        self.log.push(format!("create {shape:?}"));
        Ok(match self.choices.u8(..4) {
            0 => Array::<f32>::empty(shape)?.into(),
            1 => Array::full(shape, self.data.f32())?.into(),
            2 => Array::<f32>::random(shape, self.data.u64(..))?.into(),
            _ => Array::<i32>::arange(shape.iter().product())?.reshape(shape)?.into(),
        })
    }

    /// An array, most often the latest. Most often the program then lets go of it.
    pub(super) fn pick(&mut self) -> Any {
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
    pub(super) fn partner(&mut self, x: &Any) -> Result<Any> {
        let fitting =
            (0..self.arrays.len()).filter(|&at| broadcasts_to(self.arrays[at].shape(), x.shape()));
        let fitting: Vec<usize> = fitting.collect();
        let (axis, shape) = (self.axis(x), x.shape());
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

    /// An array of `x`'s type and shape that the program goes on holding, perhaps `x` itself.
    pub(super) fn twin(&mut self, x: &Any) -> Result<Any> {
        let is_alike = |other: &&Any| other.dtype() == x.dtype() && other.shape() == x.shape();
        let alike: Vec<&Any> = self.arrays.iter().filter(is_alike).collect();
        let at = self.choices.usize(..=alike.len());
        self.log.push(format!("  and twin {at} of {}", alike.len()));
        if let Some(&held) = alike.get(at) {
            return Ok(held.clone());
        }
        let new = self.unary(x)?.to_type(x.dtype())?;
        self.arrays.push(new.clone());
        Ok(new)
    }

    /// One of `x`'s axes, or 0 if it has none.
    pub(super) fn axis(&mut self, x: &Any) -> usize {
        self.choices.usize(..x.shape().len().max(1))
    }

    pub(super) fn view(&mut self, x: &Any) -> Result<Any> {
        let (shape, choice) = (x.shape().to_vec(), self.choices.u8(..10));
        let axis = self.axis(x);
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
            9 if !shape.is_empty() && self.choices.u8(..4) == 0 => sliced(x, axis, 0, 0, 1),
            _ => Ok(x.parts()[self.choices.usize(..2)].clone()),
        }
    }

    /// Two views of `x` with one shape, a step apart.
    pub(super) fn neighbours(&mut self, x: &Any) -> Result<[Any; 2]> {
        let axis = self.axis(x);
        self.neighbours_on(x, axis)
    }

    pub(super) fn neighbours_on(&mut self, x: &Any, axis: usize) -> Result<[Any; 2]> {
        self.log.push(format!("neighbours on axis {axis}"));
        let mut pair = match x.shape().get(axis) {
            Some(&len) if len > 1 => [sliced(x, axis, 1, len, 1)?, sliced(x, axis, 0, len - 1, 1)?],
            _ => [x.clone(), x.clone()],
        };
        self.choices.shuffle(&mut pair);
        Ok(pair)
    }
}

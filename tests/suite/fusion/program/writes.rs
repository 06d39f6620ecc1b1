//! Operations that write into arrays which exist, and which their operands may overlap.

use cuprum::{Array, Axes, DType, Result, map_into, reduce_into};
use fastrand::Rng;

use super::Program;
use super::operands::sliced;
use crate::fusion::any::{Any, typed};
use crate::kernels::functions;

/// This very array if it holds `f32`, as the functions here need.
fn as_f32(x: &Any) -> Result<Array<f32>> {
    let Any::F32(array) = x.to_type(DType::F32)? else { unreachable!() };
    Ok(array)
}

impl Program {
    /// Writes into `x`, or into a cast of it, and returns that array.
    pub(super) fn overwrite(&mut self, x: &Any) -> Result<Any> {
        let choice = self.choices.u8(..22);
        let x = if choice < 15 { x.clone() } else { x.to_type(DType::F32)? };
        match choice {
            0..7 => self.view(&x).and_then(|target| self.write_partner(&target))?,
            7..11 => self.write_neighbour(&x)?,
            11..15 => self.stencil(&x)?,
            15..19 => self.map_into_views(&x)?,
            _ => self.reduce_into_view(&x)?,
        }
        Ok(x)
    }

    fn write(&mut self, target: &Any, source: &Any) -> Result<()> {
        let (x, y, adds) = (target, source, self.choices.bool());
        self.log.push(format!("write {:?} into {:?}, adding: {adds}", y.shape(), x.shape()));
        let added = if adds { typed!(numbers | x, y | x.clone().try_add_assign(y)) } else { None };
        added.unwrap_or_else(|| typed!(all | x, y | x.clone().assign(y)))
    }

    fn write_partner(&mut self, target: &Any) -> Result<()> {
        self.partner(target).and_then(|source| self.write(target, &source))
    }

    /// What is computed from a view is written over its neighbour, perhaps after that has changed.
    fn write_neighbour(&mut self, x: &Any) -> Result<()> {
        let [target, beside] = self.neighbours(x)?;
        let source = self.unary(&beside)?.to_type(x.dtype())?;
        if self.choices.u8(..3) == 0 {
            self.write_partner(x)?;
        }
        self.write(&target, &source)
    }

    /// Time steps of a stencil on up to three arrays, between which `x` may be read or written.
    fn stencil(&mut self, x: &Any) -> Result<()> {
        let axis = self.axis(x);
        let mut fields = vec![self.neighbours_on(x, axis)?];
        for _ in 0..[0, 0, 1, 1, 2][self.choices.usize(..5)] {
            let twin = self.twin(x)?;
            fields.push(self.neighbours_on(&twin, axis)?);
        }
        if x.dtype().is_complex() && self.choices.bool() {
            fields.push(fields[0][0].parts());
        }
        let (mut body, repeats_body) = (self.choices.u64(..), self.choices.u8(..3) > 0);
        let fills_list = self.is_long && repeats_body && self.choices.u8(..16) == 0;
        let count = if fills_list { 140 / fields.len() } else { self.choices.usize(2..6) };
        for _ in 0..count {
            // Equal choices give equal operations, as in a loop that a user writes.
            let outer = std::mem::replace(&mut self.choices, Rng::with_seed(body));
            let outcome = self.time_step(&fields);
            self.choices = outer;
            outcome?;
            if !repeats_body {
                body = self.choices.u64(..);
            }
            match self.choices.usize(..count.max(8)) {
                0 => self.unary(x).map(|seen| self.arrays.push(seen))?,
                1 => self.write_partner(x)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Updates each pair of neighbours from itself, or from the next pair as double buffering does.
    fn time_step(&mut self, fields: &[[Any; 2]]) -> Result<()> {
        for (at, [target, _]) in fields.iter().enumerate() {
            let [centre, beside] = &fields[(at + self.choices.usize(..2)) % fields.len()];
            let next = self.binary(centre, beside)?.to_type(target.dtype())?;
            self.write(target, &next)?;
        }
        Ok(())
    }

    fn map_into_views(&mut self, x: &Any) -> Result<()> {
        let (twin, axis) = (self.twin(x)?, self.axis(x));
        let [target, beside] = self.neighbours_on(x, axis)?;
        let [second_target, second_beside] = self.neighbours_on(&twin, axis)?;
        let left = as_f32([&target, &beside, &second_beside][self.choices.usize(..3)])?;
        let right = as_f32(&self.partner(&beside)?)?;
        let (mut target, mut second_target) = (as_f32(&target)?, as_f32(&second_target)?);
        let choice = self.choices.u8(..4);
        self.log.push(format!("map {choice} into {:?}", target.shape()));
        match choice {
            0 => map_into(functions::diff, &mut target, (&left, &right)),
            // This one reads all of an array, at other places than it writes.
            1 => map_into(functions::add_reversed, &mut target, (&right, &as_f32(&twin)?)),
            _ => map_into(functions::butterfly, (&mut target, &mut second_target), (&left, &right)),
        }
    }

    /// Reduces `x`, or what is computed from it, into the first or last of its own or a twin's lines.
    fn reduce_into_view(&mut self, x: &Any) -> Result<()> {
        let mut target = if self.choices.bool() { x.clone() } else { self.twin(x)? };
        let source = if self.choices.bool() { x.clone() } else { self.unary(x)? };
        let axes = self.axes(x);
        for &axis in &axes {
            let len = x.shape()[axis];
            let start = if self.choices.bool() { 0 } else { len.saturating_sub(1) };
            target = sliced(&target, axis, start, len.min(start + 1), 1)?;
        }
        self.log.push(format!("reduce over {axes:?} into {:?}", target.shape()));
        let (mut target, source, axes) = (as_f32(&target)?, as_f32(&source)?, Axes::keep(axes));
        if self.choices.bool() {
            reduce_into(functions::sum, &mut target, &source, axes)
        } else {
            reduce_into(functions::variance, &mut target, &source, axes)
        }
    }
}

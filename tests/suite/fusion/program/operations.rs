//! The choice of a program's next operation, and those operations that make new arrays.

use cuprum::{AnyElement, Array, Axes, Complex, Device, Result, map, reduce};

use super::Program;
use crate::fusion::any::{Any, typed};
use crate::kernels::{faults, functions};

/// A scalar of an array's type. A complex one has an imaginary part too.
fn scalar<T: AnyElement>(_like: &Array<T>, value: f32) -> T {
    let z = Complex::new(value, 3.0 - value);
    let (single, double): (&dyn std::any::Any, &dyn std::any::Any) =
        (&z, &Complex::<f64>::new(z.re.into(), z.im.into()));
    single.downcast_ref().or(double.downcast_ref()).copied().unwrap_or(T::__from_real(value.into()))
}

impl Program {
    pub(super) fn operation(&mut self) -> Result<()> {
        let x = &self.pick();
        let result = match self.choices.u8(..100) {
            0..19 => self.unary(x)?,
            19..42 => self.partner(x).and_then(|y| self.binary(x, &y))?,
            42..53 => self.view(x)?,
            53..62 => {
                let keep = self.choices.bool();
                self.reduction(x, keep)?
            }
            62..68 => self.neighbours(x).and_then(|[a, b]| self.binary(&a, &b))?,
            68..90 => self.overwrite(x)?,
            90..93 => self.create()?,
            93 | 94 if !x.shape().is_empty() => {
                self.log.push("cumsum".into());
                typed!([F32 I32 I16 ComplexF32] | x | x.cumsum_axis(0).map(Any::from))
                    .unwrap_or(Ok(x.clone()))?
            }
            95 | 96 => self.concatenation(x)?,
            // Elsewhere its kernels take too long to compile or to interpret.
            97 | 98 if Device::current()?.is_cpu() => self.product(x)?,
            _ => x.clone(),
        };
        self.arrays.push(result);
        Ok(())
    }

    pub(super) fn unary(&mut self, x: &Any) -> Result<Any> {
        let (choice, value) = (self.choices.u8(..16), self.data.f32() * 4.0 + 1.0);
        self.log.push(format!("unary {choice}"));
        let part = &x.parts()[1];
        let result = match choice {
            0 => typed!(floats | x | x.exp().map(Any::from)),
            1 => typed!(floats | x | x.abs()?.sqrt().map(Any::from)),
            2 => typed!(floats | x | x.tanh().map(Any::from)),
            3 => typed!([F32 F16] | x | x.sin().map(Any::from)),
            4 => typed!(numbers | x | x.try_neg().map(Any::from)),
            5..8 => typed!(numbers | x | x.try_mul(scalar(x, value)).map(Any::from)),
            8 | 9 => typed!(numbers | x | x.try_add(scalar(x, value)).map(Any::from)),
            10 => Some(typed!(ordered | part | part.gt(scalar(part, value)).map(Any::from))),
            11 => Some(typed!(all | x | x.copy().map(Any::from))),
            12 => typed!(
                [F32]
                    | x
                    | map(faults::positive, &x.is_nan()?.cast::<f32>()?.try_add(value)?)
                        .map(Any::from)
            ),
            13 => typed!(complex | x | x.conj()?.scale(x.imag()).map(Any::from)),
            _ => None,
        };
        result.unwrap_or_else(|| x.to_type(self.dtype()))
    }

    pub(super) fn binary(&mut self, x: &Any, y: &Any) -> Result<Any> {
        let choice = self.choices.u8(..13);
        self.log.push(format!("binary {choice} with {:?}", y.shape()));
        let result = match (choice, x, y) {
            (0..3, ..) => typed!(numbers | x, y | x.try_add(y).map(Any::from)),
            (3 | 4, ..) => typed!(numbers | x, y | y.try_sub(x).map(Any::from)),
            (5 | 6, ..) => typed!(numbers | x, y | x.try_mul(y).map(Any::from)),
            (7, ..) => typed!(numbers | x, y | x.try_div(y).map(Any::from)),
            (8, ..) if x.dtype().is_complex() => {
                typed!(complex | x, y | x.ne(y)?.select(x, y).map(Any::from))
            }
            (9.., ..) if x.dtype().is_complex() => {
                typed!(complex | x, y | Array::from_parts(x.imag(), y.real()).map(Any::from))
            }
            (8, ..) => Some(typed!(ordered | x, y | x.lt(y)?.select(x, y).map(Any::from))),
            (9, Any::F32(x), Any::F32(y)) => {
                Some(map(functions::pipeline, (x, y, 0.5)).map(Any::from))
            }
            (10, Any::F32(x), _) => {
                Some(map(functions::add_reversed, (x, &x.try_mul(2.0)?)).map(Any::from))
            }
            (11, Any::F32(x), Any::F32(y)) => {
                let (mean, half_difference) = map(functions::butterfly, (x, y))?;
                self.arrays.extend(self.choices.bool().then(|| mean.into()));
                Some(Ok(half_difference.into()))
            }
            (9.., Any::I32(x), Any::I32(y)) => {
                let (quotient, remainder, greater) = map(functions::divide, (x, y))?;
                self.arrays.extend(self.choices.bool().then(|| greater.into()));
                Some(quotient.try_add(remainder).map(Any::from))
            }
            _ => None,
        };
        result.unwrap_or_else(|| typed!(ordered | x, y | x.maximum(y).map(Any::from)))
    }

    /// Some of `x`'s axes to reduce, most often the last.
    pub(super) fn axes(&mut self, x: &Any) -> Vec<usize> {
        let count = x.shape().len();
        match self.choices.u8(..4) {
            0 | 1 => count.checked_sub(1).into_iter().collect(),
            _ => (0..count).filter(|_| self.choices.u8(..3) > 0).collect(),
        }
    }

    pub(super) fn reduction(&mut self, x: &Any, keep: bool) -> Result<Any> {
        let (choice, axes) = (self.choices.u8(..12), self.axes(x));
        self.log.push(format!("reduction {choice} over {axes:?}, kept: {keep}"));
        let axes = if keep { Axes::keep(axes) } else { axes.into() };
        let part = &x.parts()[0];
        match (choice, x) {
            (0 | 1, _) => typed!(ordered | part | part.max_axis(axes).map(Any::from)),
            (2, _) => typed!(all | x | x.mean_axis(axes).map(Any::from)),
            (3, _) => typed!(all | x | x.var_axis(axes, 0).map(Any::from)),
            (4, _) => typed!(ordered | part | part.argmin_axis(axes).map(Any::from)),
            (5, Any::F32(x)) => reduce(functions::variance, x, axes).map(Any::from),
            (6, Any::F32(x)) => reduce(functions::distance, (x, 1.5), axes).map(Any::from),
            (7, Any::F32(x)) => x.norm_axis(axes).map(Any::from),
            (7, Any::F16(x)) => x.norm_axis(axes).map(Any::from),
            (5.., Any::Bool(x)) => x.any_axis(axes).map(Any::from),
            _ => typed!(all | x | x.sum_axis(axes).map(Any::from)),
        }
    }

    fn concatenation(&mut self, x: &Any) -> Result<Any> {
        let (y, axis) = (&self.partner(x)?, self.axis(x));
        if x.shape().is_empty() || x.shape().iter().product::<usize>() > self.most {
            return Ok(x.clone());
        }
        self.log.push(format!("concatenate on axis {axis}"));
        typed!(
            all | x,
            y | Array::concatenate(&[x, &y.broadcast_to(x.shape())?], axis).map(Any::from)
        )
    }

    /// A matrix product over the longer axis, so that the result is no larger than `x`.
    fn product(&mut self, x: &Any) -> Result<Any> {
        let y = &self.partner(x)?;
        let &[rows, columns] = x.shape() else { return Ok(x.clone()) };
        self.log.push("matmul".into());
        let product = typed!([F32 F64 I32 I16 ComplexF32] | x, y | {
            let y = y.broadcast_to(x.shape())?;
            if rows < columns { x.matmul(&y.t()) } else { x.t().matmul(&y) }.map(Any::from)
        });
        product.unwrap_or_else(|| Ok(x.clone()))
    }
}

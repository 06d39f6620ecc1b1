//! Errors name the operation that was called, and show the values.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cuprum::{Array, Device, ErrorKind, Result, ops};

use crate::support::{on_each_device, on_each_gpu};

#[track_caller]
pub fn fails(result: Result<impl Debug>, kind: ErrorKind, parts: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error} lacks {parts:?}");
}

#[test]
fn shapes_must_broadcast() {
    on_each_device(|| {
        let (mut a, mut b) = (Array::<i32>::zeros([2, 3])?, Array::<i32>::zeros([4])?);
        let shapes = |name| [name, "[2, 3]", "[4]"];
        fails(a.try_add(&b), ErrorKind::Shape, &shapes("`add`"));
        fails(a.gt(&b), ErrorKind::Shape, &shapes("`gt`"));
        fails(a.clamp(0, &b), ErrorKind::Shape, &shapes("`clamp`"));
        fails(a.eq(0)?.select(&b, 0), ErrorKind::Shape, &shapes("`select`"));
        fails(a.try_shl_assign(&b), ErrorKind::Shape, &shapes("`shl`"));
        fails(ops::abs_into(&mut b, &a), ErrorKind::Shape, &shapes("`abs`"));
        fails(ops::ge_into(&mut a.eq(0)?, &b, 0), ErrorKind::Shape, &shapes("`ge`"));
        let (mut x, y) = (a.cast::<cuprum::f16>()?, b.cast::<cuprum::f16>()?);
        fails(ops::tan_into(&mut x, &y), ErrorKind::Shape, &shapes("`tan`"));
        fails(ops::recip_into(&mut x, &y), ErrorKind::Shape, &shapes("`recip`"));
        fails(ops::is_finite_into(&mut a.eq(0)?, &y), ErrorKind::Shape, &shapes("`is_finite`"));
        let close = a.cast::<f32>()?.allclose(b.cast()?, 0.0, 0.0);
        fails(close, ErrorKind::Shape, &shapes("`allclose`"));
        Ok(())
    });
}

#[test]
fn reductions_check_their_axes_and_outputs() {
    on_each_device(|| {
        let x = Array::<f32>::zeros([2, 3])?;
        fails(x.sum_axis(2), ErrorKind::Shape, &["`sum`", "axis 2", "[2, 3]"]);
        fails(x.std_axis(5, 0), ErrorKind::Shape, &["`std`", "axis 5", "[2, 3]"]);
        fails(x.argmax_axis([1, 1]), ErrorKind::Shape, &["`argmax`", "twice", "[1, 1]"]);
        let out = &mut Array::zeros([4, 3])?;
        fails(ops::min_into(out, &x, 0), ErrorKind::Shape, &["`min`", "[3]", "[4, 3]"]);
        fails(ops::var_into(out, &x, 0, 0), ErrorKind::Shape, &["`var`", "[3]", "[4, 3]"]);

        let empty = Array::<f32>::zeros([3, 0])?;
        fails(empty.max(), ErrorKind::Shape, &["`max`", "axis 1", "[3, 0]"]);
        fails(empty.argmin_axis(1), ErrorKind::Shape, &["`argmin`", "axis 1", "[3, 0]"]);
        Ok(())
    });
}

#[test]
fn other_bad_arguments_are_refused() {
    on_each_device(|| {
        let x = Array::<f32>::zeros([3])?;
        let repeated = &mut x.broadcast_to([2, 3])?;
        fails(ops::exp_into(repeated, &x), ErrorKind::InvalidInput, &["`exp`", "[2, 3]", "copy"]);
        fails(x.allclose(&x, -0.5, 0.0), ErrorKind::InvalidInput, &["`allclose`", "-0.5"]);
        fails(Array::<u8>::eye(usize::MAX), ErrorKind::Shape, &[&usize::MAX.to_string()]);
        Ok(())
    });
}

#[test]
fn operands_must_share_a_device() {
    on_each_gpu(|| {
        let gpu = Array::<f32>::zeros([3])?;
        let mut cpu = gpu.to(&Device::cpu())?;
        let (here, there) = (gpu.device().to_string(), cpu.device().to_string());
        let devices = |name| [name, here.as_str(), there.as_str(), "`to`"];
        fails(gpu.try_mul(&cpu), ErrorKind::DeviceMismatch, &devices("`mul`"));
        fails(gpu.ge(&cpu), ErrorKind::DeviceMismatch, &devices("`ge`"));
        let rows = gpu.broadcast_to([2, 3])?;
        fails(ops::sum_into(&mut cpu, &rows, 0), ErrorKind::DeviceMismatch, &devices("`sum`"));
        fails(ops::std_into(&mut cpu, &rows, 0, 0), ErrorKind::DeviceMismatch, &devices("`std`"));
        Ok(())
    });
}

#[test]
fn operators_panic_with_the_message_of_their_fallible_form() {
    fn message(operator: impl FnOnce()) -> String {
        *catch_unwind(AssertUnwindSafe(operator)).unwrap_err().downcast().unwrap()
    }
    on_each_device(|| {
        let (mut a, b) = (Array::<u32>::zeros([2, 3])?, Array::<u32>::zeros([4])?);
        assert_eq!(message(|| drop(&a / &b)), a.try_div(&b).unwrap_err().to_string());
        assert_eq!(message(|| a ^= &b), a.try_bitxor_assign(&b).unwrap_err().to_string());
        Ok(())
    });
}

//! `unfused` and `CUPRUM_FUSE`.

use std::panic::catch_unwind;
use std::thread;

use cuprum::{Array, ErrorKind, Graph, Result, unfused};

use super::invisible::{RESULT, input_and_result};
use crate::isolated::{FUSE_ALWAYS, on_mock, on_mock_and_devices};
use crate::refusal::assert_fails;
use crate::runtime::mock::{calls, launches};

fn kernels_of_two_operations(x: &Array<u32>) -> Result<usize> {
    Ok(Graph::capture(|| Ok((x + 1) * 10))?.0.kernel_count())
}

#[test]
fn unfused_holds_for_its_body_and_its_thread() {
    on_mock_and_devices(&[], || {
        let x = Array::from_slice(&[1, 2])?;
        unfused(|| {
            assert_eq!(unfused(|| kernels_of_two_operations(&x))?, 2);
            assert_eq!(kernels_of_two_operations(&x)?, 2);
            let elsewhere = || kernels_of_two_operations(&x);
            assert_eq!(thread::scope(|scope| scope.spawn(elsewhere).join().unwrap())?, 1);
            Result::<()>::Ok(())
        })?;
        assert!(catch_unwind(|| unfused(|| panic!("on purpose"))).is_err());
        assert_eq!(kernels_of_two_operations(&x)?, 1);
        Ok(())
    });
}

#[test]
fn unfused_starts_each_operation_at_once() {
    on_mock(&[FUSE_ALWAYS], || {
        let (_x, y) = unfused(input_and_result)?;
        assert_eq!(calls("cuLaunchKernelEx"), 2);
        assert_eq!((y.to_vec()?, launches("fused")), (RESULT.into(), 0));
        Ok(())
    });
}

#[test]
fn zero_turns_it_off_in_captures_too() {
    on_mock(&[("CUPRUM_FUSE", "0")], || {
        let (x, y) = input_and_result()?;
        assert_eq!((calls("cuLaunchKernelEx"), kernels_of_two_operations(&x)?), (2, 2));
        assert_eq!(y.to_vec()?, RESULT);
        Ok(())
    });
}

#[test]
fn always_fuses_a_chain_the_first_time() {
    let printed = on_mock(&[FUSE_ALWAYS], || {
        assert_eq!(input_and_result()?.1.to_vec()?, RESULT);
        assert_eq!((calls("cuLaunchKernelEx"), launches("fused")), (1, 1));
        Ok(())
    });
    assert!(printed.as_ref().is_none_or(|text| !text.contains("cuprum:")), "{printed:?}");
}

#[test]
fn explain_prints_each_plan_once() {
    let printed = on_mock(&[("CUPRUM_FUSE", "explain")], || {
        for _ in 0..5 {
            assert_eq!(input_and_result()?.1.to_vec()?, RESULT);
        }
        Ok(())
    });
    if let Some(printed) = printed {
        let plans: Vec<_> = printed.split("cuprum: 2 operations on cuda:0").skip(1).collect();
        assert!(
            matches!(plans[..], [plan] if plan.contains("add") && plan.contains("mul")),
            "{printed}"
        );
    }
}

#[test]
fn another_value_is_an_error_that_lists_the_right_ones() {
    on_mock_and_devices(&[("CUPRUM_FUSE", "yes")], || {
        let words = ["CUPRUM_FUSE", "\"yes\"", "0, 1, always or explain"];
        assert_fails(Array::from_slice(&[1])?.try_add(1), ErrorKind::InvalidInput, &words);
        Ok(())
    });
}

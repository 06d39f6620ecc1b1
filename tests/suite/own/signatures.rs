//! Parameters and names that are awkward for the macros.

use std::marker::PhantomData;

use cuprum::{Array, Buffer, Device, Elementwise, ErrorKind, Grid, Result, launch, map, map_into};

use crate::isolated::{on_mock_and_devices, on_mock_and_gpus};
use crate::kernels::scale;
use crate::kernels::signatures::{self as kernels, Aligned, HostOnly, VeryAligned, View};
use crate::refusal::assert_fails;

#[test]
fn a_parameters_type_may_have_a_lifetime() {
    on_mock_and_devices(&[], || {
        let view = |value| View { value, rest: PhantomData };
        let (views, mut out) =
            (Buffer::from_slice(&[1, 20, 300].map(view))?, Buffer::full(1, view(0))?);
        let arguments = (&views, &views, view(4000), view(50_000), &views.slice(2..)?, &mut out);
        // SAFETY: the lengths that the kernel asks for.
        unsafe { launch(kernels::add_views, Grid::new(1, 1), arguments)? };
        assert_eq!(out.get(0)?.value, 54_321);

        let mut values = Array::empty([3])?;
        map_into(kernels::value_of_view, &mut values, (&views,))?;
        assert_eq!(values.to_vec()?, [1, 20, 300]);
        Ok(())
    });
}

#[test]
fn over_aligned_structs_arrive_by_value() {
    on_mock_and_devices(&[], || {
        let mut out = Buffer::full(1, [9; 5])?;
        let arguments =
            (3u8, Aligned([10, 11, 12, 13, 14, 15, 16, 17, 18]), VeryAligned(5, 1 << 40), &mut out);
        // SAFETY: one thread, and one value.
        unsafe { launch(kernels::echo_aligned, Grid::new(1, 1), arguments)? };
        assert_eq!(out.get(0)?, [3, 11, 5, 1 << 40, 0]);
        Ok(())
    });
}

#[test]
fn a_type_may_be_device_copy_on_the_host_alone() {
    on_mock_and_devices(&[], || {
        let mut out = Array::empty([1])?;
        // SAFETY: it writes one element.
        unsafe { launch(kernels::unwrap_host_only, Grid::new(1, 1), (HostOnly(7), &mut out))? };
        assert_eq!(out.item()?, 7);
        Ok(())
    });
}

/// The same text, and types of the same sizes and names.
mod namesakes {
    #[derive(Clone, Copy, cuda_std::DeviceCopy)]
    #[repr(C)]
    pub struct Record(pub i32);

    type Number = i32;
    type Entry = Record;

    crate::aliased_kernels!();
}

#[test]
fn a_namesake_with_other_aliases_is_told_apart() {
    let one = Grid::new(1, 1);
    on_mock_and_gpus(&[], || {
        let (mut number, mut entry) =
            (Array::full([1], 1.5)?, Buffer::full(1, kernels::Record(2.5))?);
        // SAFETY: one value each.
        unsafe {
            launch(kernels::double_number, one, (&mut number,))?;
            launch(kernels::double_entry, one, (&mut entry,))?;
        }
        assert_eq!((number.item()?, map(kernels::first_entry, (&entry,))?.item()?), (3.0, 5.0));

        let namesakes = || -> Result<[Result<()>; 3]> {
            let (mut number, mut entry) =
                (Array::full([1], 1)?, Buffer::full(1, namesakes::Record(2))?);
            // SAFETY: one value each.
            Ok(unsafe {
                [
                    launch(namesakes::double_number, one, (&mut number,)),
                    launch(namesakes::double_entry, one, (&mut entry,)),
                    map(namesakes::first_entry, (&entry,)).and_then(|x| x.item()).map(drop),
                ]
            })
        };
        for result in namesakes()? {
            assert_fails(result, ErrorKind::Compile, &["this one with other types"]);
        }
        Device::cpu().scope(namesakes)?.into_iter().collect()
    });
}

#[test]
fn a_kernel_can_be_imported_from_a_module_of_its_name() {
    fn apply<F: Elementwise<(f32,), f32>>(function: fn() -> F, x: &Array<f32>) -> Result<Vec<f32>>
    where
        kernels::quarter::quarter: Elementwise<(f32,), f32>,
    {
        map(function, x)?.to_vec()
    }
    assert_eq!((kernels::halve::call(7), kernels::quarter::quarter::call(2.0)), (3, 0.5));
    on_mock_and_devices(&[], || {
        let mut x = Array::from_slice(&[1.0, 2.0])?;
        // SAFETY: an element for each thread.
        unsafe { launch(scale, Grid::new(1, 2), (&mut x, 4.0f32))? };
        assert_eq!(apply(kernels::halve, &x)?, [2.0, 4.0]);
        assert_eq!(apply(kernels::quarter::quarter, &x)?, [1.0, 2.0]);
        Ok(())
    });
}

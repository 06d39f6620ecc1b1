//! `matmul` on a user's own files.

use cuprum::{Array, Device, Element};

use crate::support::{Folder, devices};

const MULTIPLY: &str = "matmul --a a.npy --b b.npy --out c.npy";

/// Multiplies the folder's files on each device, and expects this result of type `T`.
#[track_caller]
fn assert_product<T: Element>(folder: &Folder, options: &str, shape: &[usize], expected: &[T]) {
    for device in devices() {
        folder.run(&format!("{MULTIPLY} {options} --device {device}")).prints(&["Saved c.npy"]);
        let c = Device::cpu().scope(|| Array::<T>::load_npy(folder.path("c.npy"))).unwrap();
        assert_eq!((c.shape(), &c.to_vec().unwrap()[..]), (shape, expected));
        assert_eq!(folder.names(), ["a.npy", "b.npy", "c.npy"]);
    }
}

#[test]
fn the_result_has_the_type_that_numpy_would_choose() {
    let folder = Folder::new();
    folder.npy("b.npy", "<f4", "(3, 1)", &[1.0, 0.5, -2.0].map(f32::to_le_bytes));
    folder.npy("a.npy", ">f8", "(2, 3)", &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(f64::to_be_bytes));
    assert_product(&folder, "", &[2, 1], &[-4.0f64, -5.5]);
    folder.npy("a.npy", "<i2", "(2, 3)", &[1, 2, 3, 4, 5, 6].map(i16::to_le_bytes));
    assert_product(&folder, "", &[2, 1], &[-4.0f32, -5.5]);
    folder.npy("a.npy", "<i4", "(2, 3)", &[1, 2, 3, 4, 5, 6].map(i32::to_le_bytes));
    assert_product(&folder, "", &[2, 1], &[-4.0f64, -5.5]);
    assert_product(&folder, "--dtype bf16", &[2, 1], &[-4.0f32, -5.5]);
}

#[test]
fn integers_stay_exact_and_vectors_lose_their_axis() {
    let folder = Folder::new();
    folder.npy("a.npy", "<i8", "(2,)", &[1 << 60, 1].map(i64::to_le_bytes));
    folder.npy("b.npy", "|i1", "(2, 2)", &[1, -2, 3, 5].map(i8::to_le_bytes));
    assert_product(&folder, "", &[2], &[(1i64 << 60) + 3, 5 - (1 << 61)]);
    folder.npy("a.npy", "|b1", "(2, 2)", &[[1], [1], [0], [0]]);
    folder.npy("b.npy", "|b1", "(2,)", &[[1], [1]]);
    assert_product(&folder, "", &[2], &[true, false]);
}

#[test]
fn sizes_of_zero_give_zeros_or_nothing() {
    let folder = Folder::new();
    for (m, k, n) in [(2, 0, 3), (0, 2, 3), (2, 3, 0), (0, 0, 0)] {
        let write = |descr| {
            folder.npy("a.npy", descr, &format!("({m}, {k})"), &vec![[1; 8]; m * k]);
            folder.npy("b.npy", descr, &format!("({k}, {n})"), &vec![[1; 8]; k * n]);
        };
        write("<f8");
        assert_product(&folder, "", &[m, n], &vec![0f64; m * n]);
        write("<i8");
        assert_product(&folder, "", &[m, n], &vec![0i64; m * n]);
    }
}

#[test]
fn infinities_and_huge_values_pass_the_checks() {
    let folder = Folder::new();
    let a = [f64::INFINITY, 1.0, 1e300, 1.0, 2.0, 1e-300];
    folder.npy("a.npy", "<f8", "(3, 2)", &a.map(f64::to_le_bytes));
    folder.npy("b.npy", "<f8", "(2,)", &[1e10, 1.0].map(f64::to_le_bytes));
    assert_product(&folder, "", &[3], &[f64::INFINITY, f64::INFINITY, 2e10]);
}

#[test]
fn a_failure_leaves_the_output_as_it_was() {
    let folder = Folder::new();
    std::fs::write(folder.path("c.npy"), "precious").unwrap();
    folder.npy("b.npy", "<f8", "(2, 2)", &[[0; 8]; 4]);
    let refuses = |part| {
        folder.run(&format!("{MULTIPLY} --device cpu")).refuses(part);
        assert_eq!(folder.read("c.npy"), "precious");
    };
    refuses("cannot load a.npy");
    for (descr, shape, cause) in [
        ("<f8", "(2, 3)", "inner sizes 3 and 2 differ"),
        ("<f8", "(1, 2, 2)", "a matrix or a vector"),
        ("<f8", "(9, 2)", "cut short"),
        ("<c8", "(2, 2)", "complex"),
    ] {
        folder.npy("a.npy", descr, shape, &[[0; 8]; 6]);
        refuses(cause);
    }
    assert_eq!(folder.names(), ["a.npy", "b.npy", "c.npy"]);
}

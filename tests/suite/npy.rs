//! `.npy` files. The tests build the bytes themselves, from the format's description.

use std::fs;
use std::path::PathBuf;

use cuprum::{Array, DType, Element, ErrorKind, Graph, NpyFile, NpyType, Result, bf16, f16};
use fastrand::Rng;
use tempfile::TempDir;

use crate::refusal::assert_fails;
use crate::support::{flat, on_each_device, random_shape, random_view};

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn file(&self, bytes: &[u8]) -> PathBuf {
        let path = self.path("data.npy");
        fs::write(&path, bytes).unwrap();
        path
    }
}

fn with_header(version: u8, header: &str, data: &[u8]) -> Vec<u8> {
    let length = (header.len() as u32).to_le_bytes();
    let length = &length[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), data].concat()
}

fn npy(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': {descr}, 'fortran_order': {fortran_order}, 'shape': {shape}, }}");
    with_header(1, &format!("{header:<117}\n"), data)
}

#[test]
fn fortran_order_is_reordered() {
    let folder = Folder::new();
    let path = folder.file(&npy("'|u1'", "True", "(2, 3)", &[1, 4, 2, 5, 3, 6]));
    on_each_device(|| {
        let x = Array::<u8>::load_npy(&path)?;
        assert!(x.is_contiguous());
        assert_eq!((x.shape(), x.to_vec()?), (&[2, 3][..], vec![1, 2, 3, 4, 5, 6]));
        assert_eq!(NpyFile::open(&path)?.read_as::<i64>()?.to_vec()?, [1, 2, 3, 4, 5, 6]);
        Ok(())
    });
}

#[test]
fn every_type_is_read_in_both_byte_orders() {
    let folder = Folder::new();
    macro_rules! check {
        ($($code:literal $stored:ident: $narrow:ty => $wide:ty, $values:expr;)*) => {$({
            let values: [$narrow; 2] = $values;
            let orders = [('<', values.map(<$narrow>::to_le_bytes)), ('>', values.map(<$narrow>::to_be_bytes))];
            for (order, data) in orders {
                let descr = format!("'{order}{}'", $code);
                let file = NpyFile::open(folder.file(&npy(&descr, "False", "(2,)", data.as_flattened())))?;
                assert_eq!((file.stored_type(), file.shape()), (NpyType::$stored, &[2][..]));
                assert_eq!(file.stored_type().widened(), <$wide>::DTYPE);
                assert_eq!(file.read_as::<$wide>()?.to_vec()?, values.map(<$wide>::from), "{descr}");
            }
        })*};
    }
    on_each_device(|| {
        check! {
            "u1" U8: u8 => u8, [1, 255];
            "i1" I8: i8 => i32, [-128, 127];
            "u2" U16: u16 => u32, [258, 65_534];
            "i2" I16: i16 => i32, [-32_768, 258];
            "u4" U32: u32 => u32, [258, u32::MAX - 1];
            "i4" I32: i32 => i32, [i32::MIN, 258];
            "u8" U64: u64 => u64, [258, u64::MAX - 1];
            "i8" I64: i64 => i64, [i64::MIN, 258];
            "f2" F16: f16 => f16, [1.5, -2.5].map(f16::from_f32);
            "f4" F32: f32 => f32, [1.5, 2.5];
            "f8" F64: f64 => f64, [0.1, -1e300];
        }
        let data = [1.5f32, 2.5].map(f32::to_be_bytes);
        let path = folder.file(&npy("'>f4'", "False", "(2,)", data.as_flattened()));
        assert_eq!(Array::<f32>::load_npy(path)?.sum()?.item()?, 4.0);
        Ok(())
    });
}

#[test]
fn any_nonzero_byte_is_a_valid_true() {
    let folder = Folder::new();
    let path = folder.file(&npy("'|b1'", "False", "(4,)", &[0, 1, 2, 255]));
    on_each_device(|| {
        Array::<bool>::load_npy(&path)?.save_npy(folder.path("saved.npy"))?;
        assert!(fs::read(folder.path("saved.npy")).unwrap().ends_with(&[0, 1, 1, 1]));
        Ok(())
    });
}

#[test]
fn headers_of_every_version_and_spelling_are_read() -> Result<()> {
    let folder = Folder::new();
    for version in 1..=3 {
        for header in [
            "{'descr': '|u1', 'fortran_order': False, 'shape': (1, 2), }    \n",
            "{'descr': '<u1', 'fortran_order': False, 'shape': (1L, 2L)}\n",
            "{\"shape\":(1,2,),\"fortran_order\":False,\"descr\":\"u1\"}",
        ] {
            // As NumPy does, it ignores what follows the elements.
            let x = Array::<u8>::load_npy(folder.file(&with_header(version, header, &[7, 8, 9])))?;
            assert_eq!((x.shape(), x.to_vec()?), (&[1, 2][..], vec![7, 8]));
        }
    }
    Ok(())
}

#[test]
fn saved_bytes_are_as_the_format_describes() {
    let folder = Folder::new();
    let path = folder.path("out.npy");
    on_each_device(|| {
        let x = Array::from_slice(&[1i32, 2, 3, 4])?;
        for (array, shape, values) in [
            (x.reshape([2, 2])?.t(), "(2, 2)", &[1i32, 3, 2, 4][..]),
            (x.clone(), "(4,)", &[1, 2, 3, 4]),
            (x.slice(cuprum::s![2])?, "()", &[3]),
            (Array::empty([3, 0])?, "(3, 0)", &[]),
        ] {
            array.save_npy(&path)?;
            let data: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
            assert_eq!(fs::read(&path).unwrap(), npy("'<i4'", "False", shape, &data));
            let back = Array::<i32>::load_npy(&path)?;
            assert_eq!((back.shape(), &back.to_vec()?[..]), (array.shape(), values));
        }
        Ok(())
    });
}

#[test]
fn views_survive_a_round_trip() {
    fn check<T: Element>(rng: &mut Rng, shape: &[usize], folder: &Folder) -> Result<()> {
        let (x, expected) = random_view(rng, shape, |rng| rng.u8(..).cast::<T>())?;
        x.save_npy(folder.path("x.npy"))?;
        let back = Array::<T>::load_npy(folder.path("x.npy"))?;
        assert!(back.shape() == shape && back.to_vec()? == flat(&expected), "{back:?}");
        Ok(())
    }
    let folder = Folder::new();
    on_each_device(|| {
        let rng = &mut Rng::with_seed(31);
        for check in [check::<bool>, check::<f16>, check::<u32>, check::<u64>, check::<f64>] {
            let shape = random_shape(rng, 8, 5000);
            check(rng, &shape, &folder)?;
        }
        // More than moves in one piece.
        check::<u8>(rng, &[(4 << 20) + 3], &folder)
    });
}

#[test]
fn another_type_is_refused_with_the_way_out() {
    let folder = Folder::new();
    let path = folder.file(&npy("'<i2'", "False", "()", &[1, 0]));
    let words = ["data.npy", "as i32", "holds i16", "read_as"];
    assert_fails(Array::<i32>::load_npy(path), ErrorKind::Format, &words);
}

#[test]
fn types_promote_as_in_numpy() {
    use NpyType::*;
    for (a, b, expected) in [
        (Bool, Bool, Bool),
        (Bool, I8, I8),
        (U8, I8, I16),
        (U16, U8, U16),
        (U16, I16, I32),
        (U32, I8, I64),
        (U64, I8, F64),
        (U64, U32, U64),
        (I8, F16, F16),
        (I16, F16, F32),
        (U16, F32, F32),
        (I32, F32, F64),
        (I64, F16, F64),
        (I16, ComplexF32, ComplexF32),
        (F32, ComplexF32, ComplexF32),
        (I32, ComplexF32, ComplexF64),
        (F64, ComplexF32, ComplexF64),
        (U64, ComplexF32, ComplexF64),
    ] {
        assert_eq!((a.promote(b), b.promote(a)), (expected, expected), "{a} and {b}");
    }
    assert_eq!(Bool.widened(), DType::Bool);
}

#[test]
fn bad_files_are_refused_by_name_and_cause() {
    let folder = Folder::new();
    let of_type = |descr| npy(descr, "False", "(1,)", &[0; 32]);
    let of_shape = |shape| npy("'<f4'", "False", shape, &[0; 8]);
    for (bytes, cause) in [
        (of_type("'<c32'"), "complex long doubles"),
        (of_type("'|O'"), "objects"),
        (of_type("'<U5'"), "strings"),
        (of_type("'|S5'"), "strings"),
        (of_type("'<M8[ns]'"), "dates"),
        (of_type("'<f16'"), "long doubles"),
        (of_type("[('a', '<f4'), ('b', '<i4')]"), "structured"),
        (of_type("''"), "unknown type"),
        (of_shape("(3,)"), "12 bytes, and only 8"),
        (of_shape("(1152921504606846976,)"), "[1152921504606846976]"),
        (of_shape("(4294967296, 4294967296, 4294967296, 4294967296)"), "cut short"),
        (of_shape("(-1,)"), "expected a length"),
        (of_shape("(99999999999999999999,)"), "expected a length"),
        (npy("'<f4'", "0", "()", &[0; 4]), "True or False"),
        (with_header(1, "{'descr': '<f4', 'shape': ()}", &[0; 4]), "no 'fortran_order'"),
        (with_header(4, "{}", &[]), "version 4.0"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "4294967295 bytes"),
        (b"PK\x03\x04\x14\x00".to_vec(), ".npz"),
        (b"1,2,3\n4,5,6\n".to_vec(), "not a .npy file"),
        (Vec::new(), "empty"),
    ] {
        assert_fails(NpyFile::open(folder.file(&bytes)), ErrorKind::Format, &["data.npy", cause]);
    }
    for (shape, cause) in
        [("(1,1,1,1,1,1,1,1,1)", "9 axes"), ("(0, 4611686018427387904)", "too large")]
    {
        let opened = NpyFile::open(folder.file(&of_shape(shape)));
        assert_fails(opened, ErrorKind::Shape, &["data.npy", cause]);
    }
    let absent = NpyFile::open(folder.path("absent.npy"));
    let error = assert_fails(absent, ErrorKind::Io, &["absent.npy"]);
    assert_eq!(error.io_kind(), Some(std::io::ErrorKind::NotFound));
}

#[test]
fn a_file_cut_anywhere_or_with_a_damaged_header_is_an_error() {
    let folder = Folder::new();
    let whole = npy("'<f4'", "False", "(2, 1)", &[0; 8]);
    for len in 1..whole.len() {
        assert_fails(NpyFile::open(folder.file(&whole[..len])), ErrorKind::Format, &["cut short"]);
    }
    for at in 0..128 {
        let mut damaged = whole.clone();
        damaged[at] = 0xe9;
        assert_fails(NpyFile::open(folder.file(&damaged)), ErrorKind::Format, &["data.npy"]);
    }
}

#[test]
fn a_failed_save_leaves_the_folder_as_it_was() {
    let folder = Folder::new();
    let path = folder.file(b"precious");
    on_each_device(|| {
        let saved = Array::<bf16>::ones([2])?.save_npy(&path);
        assert_fails(saved, ErrorKind::Format, &["data.npy", "bf16", "cast::<f32>"]);

        // This fails only once the header has been written.
        let mut x = Array::<f32>::mapped([2])?;
        let alias = x.clone();
        let guard = x.host_mut()?;
        assert_fails(alias.save_npy(&path), ErrorKind::Borrowed, &["data.npy"]);
        drop(guard);

        assert_fails(x.save_npy(folder.path("absent/x.npy")), ErrorKind::Io, &["absent"]);
        assert_fails(x.save_npy(&folder.0), ErrorKind::Io, &["cannot save"]);
        assert_fails(Graph::capture(|| x.save_npy(&path)), ErrorKind::Capture, &[]);
        assert_eq!(fs::read(&path).unwrap(), b"precious");
        assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1);
        Ok(())
    });
}

#[cfg(unix)]
#[test]
fn saving_over_a_file_keeps_its_links_and_permissions() -> Result<()> {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = Folder::new();
    let (path, link) = (folder.file(b"old"), folder.path("link.npy"));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&path, &link).unwrap();
    Array::from_slice(&[5u8])?.save_npy(&link)?;
    assert!(link.is_symlink());
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(Array::<u8>::load_npy(&path)?.to_vec()?, [5]);
    Ok(())
}

#[test]
fn a_capture_keeps_a_loaded_file_as_a_constant() {
    let folder = Folder::new();
    on_each_device(|| {
        let path = folder.file(&npy("'|u1'", "False", "(2,)", &[3, 4]));
        let (graph, mut x) = Graph::capture(|| Array::<u8>::load_npy(&path))?;
        fs::remove_file(path).unwrap();
        for _ in 0..2 {
            graph.launch()?;
            assert_eq!(x.to_vec()?, [3, 4]);
            x.assign(0)?;
        }
        Ok(())
    });
}

//! `.npz` and safetensors files.

use std::fs;
use std::path::Path;

use cuprum::ErrorKind::{Format, InvalidInput, Io};
use cuprum::{Array, ArrayFile, DType, Device, Element, NamedArrays, Result, bf16, f16, s};

use crate::numpy::NumPy;
use crate::refusal::assert_fails;
use crate::support::on_each_device;

type Save = fn(&NamedArrays, &Path) -> Result<()>;

const FORMATS: [Save; 3] = [
    |arrays, path| arrays.save_npz(path),
    |arrays, path| arrays.save_npz_compressed(path),
    |arrays, path| arrays.save_safetensors(path),
];

fn read_all(path: &Path) -> Result<Vec<Vec<f64>>> {
    let file = ArrayFile::open(path)?;
    file.names().map(|name| file.read_as::<f64>(name)?.to_vec()).collect()
}

/// A safetensors file, laid out by hand.
fn safetensors(header: &str, elements: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), elements].concat()
}

#[test]
fn what_numpy_saves_is_read() {
    let Some(numpy) = NumPy::new() else { return };
    numpy.run(
        "x = np.arange(6).reshape(2, 3)
named = {code: x.astype(code) for code in ['u1', 'i1', 'u2', '>i2', 'i4', 'u8', 'f2', '>f4', 'f8']}
named |= {'fortran': np.asfortranarray(x), 'größe/1': x}
others = dict(flags=x > 3, one=np.float32(2.5), none=x[:0], zeros=np.zeros(100_000), text=['a'])
np.savez('plain.npz', x, **named, **others)
np.savez_compressed('small.npz', x, **named, **others)
np.savez('nothing.npz')",
    );
    on_each_device(|| {
        for name in ["plain.npz", "small.npz"] {
            let file = ArrayFile::open(numpy.folder().join(name))?;
            let others = ["flags", "one", "none", "zeros", "text"];
            let alike = Vec::from_iter(file.names().filter(|name| !others.contains(name)));
            assert!(alike.len() == 12 && alike.contains(&"arr_0") && alike.contains(&"größe/1"));
            for name in alike {
                assert_eq!(file.shape(name)?, [2, 3]);
                assert_eq!(file.read_as::<i32>(name)?.to_vec()?, [0, 1, 2, 3, 4, 5], "{name}");
            }
            assert_eq!(file.dtype("f2")?, DType::F16);
            assert_eq!(file.read::<bool>("flags")?.sum()?.item()?, 2);
            assert_eq!(file.read::<f32>("one")?.get([])?, 2.5);
            assert_eq!(file.read::<i64>("none")?.shape(), [0, 3]);
            assert_eq!(file.read::<f64>("zeros")?.to_vec()?, vec![0.0; 100_000]);
            assert_fails(file.read::<f32>("f8"), Format, &[name, "\"f8\"", "f64", "read_as"]);
            assert_fails(file.read_as::<u8>("text"), Format, &[name, "\"text\"", "strings"]);
            assert_fails(file.shape("x"), InvalidInput, &[name, "\"x\"", "17 names", "arr_0"]);
        }
        assert_eq!(ArrayFile::open(numpy.folder().join("nothing.npz"))?.names().count(), 0);
        Ok(())
    });
}

#[test]
fn what_is_saved_is_read_by_numpy() -> Result<()> {
    let Some(numpy) = NumPy::new() else { return Ok(()) };
    let x = Array::<f64>::arange(6000)?.reshape([2000, 3])?.t();
    let arrays =
        NamedArrays::new().with("a/größe", &x.gt(2.0)?).with("x", &x).with_metadata("k", "v");
    let arrays = arrays.with("half", &x.slice(s![1, 1])?.cast::<f16>()?);
    for (save, name) in FORMATS.iter().zip(["plain.npz", "small.npz", "file.safetensors"]) {
        save(&arrays, &numpy.folder().join(name))?;
    }
    numpy.run(
        "import json, os, zipfile
x = np.arange(6000.).reshape(2000, 3).T
expected = {'a/größe': x > 2, 'x': x, 'half': np.float16(4)}
raw = open('file.safetensors', 'rb').read()
start = 8 + int.from_bytes(raw[:8], 'little')
header, tensors = json.loads(raw[8:start]), {}
assert header.pop('__metadata__') == {'k': 'v'}
for name, info in header.items():
    dtype = np.dtype({'BOOL': '?', 'F16': '<f2', 'F64': '<f8'}[info['dtype']])
    first, end = (start + offset for offset in info['data_offsets'])
    assert first % dtype.itemsize == 0
    tensors[name] = np.frombuffer(raw[first:end], dtype).reshape(info['shape'])
for found in np.load('plain.npz'), np.load('small.npz'), tensors:
    assert sorted(found) == sorted(expected)
    for name in found:
        np.testing.assert_array_equal(found[name], expected[name], strict=True)
assert zipfile.ZipFile('small.npz').testzip() is None
assert os.path.getsize('small.npz') * 2 < os.path.getsize('plain.npz')",
    );
    Ok(())
}

#[test]
fn every_type_comes_back_from_every_format() {
    fn check<T: Element>(path: &Path) -> Result<()> {
        let x = Array::<i32>::range(-3, 9, 1)?.cast::<T>()?.reshape([3, 4])?.t();
        let arrays = NamedArrays::new().with("x", &x).with("none", &x.slice(s![..0])?);
        for save in &FORMATS[if T::DTYPE == DType::BF16 { 2 } else { 0 }..] {
            save(&arrays, path)?;
            let file = ArrayFile::open(path)?;
            assert_eq!(file.read::<T>("x")?.to_ndarray()?, x.to_ndarray()?);
            assert_eq!(file.read::<T>("none")?.shape(), [0, 3]);
        }
        Ok(())
    }
    let checks = [
        check::<bool>,
        check::<u8>,
        check::<i8>,
        check::<u16>,
        check::<i16>,
        check::<i32>,
        check::<u32>,
        check::<i64>,
        check::<u64>,
        check::<f16>,
        check::<bf16>,
        check::<f32>,
        check::<f64>,
    ];
    let folder = tempfile::tempdir().unwrap();
    on_each_device(|| checks.iter().try_for_each(|check| check(&folder.path().join("file"))));
}

#[test]
fn safetensors_are_read_as_their_header_says() -> Result<()> {
    let header = r#"{"__metadata__": {"format": "pt"},
        "small": {"dtype": "I8", "shape": [2], "data_offsets": [4, 6]},
        "brain": {"dtype": "BF16", "shape": [1, 2], "data_offsets": [0, 4]},
        "flag": {"dtype": "BOOL", "shape": [], "data_offsets": [6, 7]},
        "tiny": {"dtype": "F8_E4M3", "shape": [1], "data_offsets": [7, 8]}}  "#;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model");
    fs::write(&path, safetensors(header, &[0x80, 0x3f, 0x20, 0xc0, 0xff, 7, 2, 0])).unwrap();
    let file = ArrayFile::open(&path)?;
    assert_eq!(Vec::from_iter(file.names()), ["brain", "flag", "small", "tiny"]);
    assert_eq!((&file.metadata()["format"][..], file.dtype("brain")?), ("pt", DType::BF16));
    assert_eq!(file.read_as::<f32>("brain")?.to_vec()?, [1.0, -2.5]);
    assert_eq!(file.read_as::<i32>("small")?.to_vec()?, [-1, 7]);
    assert_eq!(file.read::<bool>("flag")?.cast::<u8>()?.item()?, 1);
    assert_fails(file.read_as::<f32>("tiny"), Format, &["model", "tiny", "F8_E4M3"]);
    Ok(())
}

#[test]
fn cut_or_damaged_files_are_refused_by_name() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("broken");
    let arrays = NamedArrays::new().with("a", &Array::<f32>::arange(9)?);
    for (format, save) in FORMATS.iter().enumerate() {
        save(&arrays, &path)?;
        let (whole, expected) = (fs::read(&path).unwrap(), read_all(&path)?);
        for at in 0..whole.len() {
            fs::write(&path, &whole[..at]).unwrap();
            assert_fails(read_all(&path), Format, &["broken"]);
            let mut changed = whole.clone();
            changed[at] ^= 0x41;
            fs::write(&path, changed).unwrap();
            match read_all(&path) {
                // Only zip archives have checksums.
                Ok(found) => assert!(format == 2 || found == expected, "byte {at}"),
                Err(error) => assert!(error.to_string().contains("broken"), "{error}"),
            }
        }
    }
    Array::<u8>::ones([1])?.save_npy(&path)?;
    assert_fails(ArrayFile::open(&path), Format, &["broken", "load_npy"]);
    assert_fails(ArrayFile::open(folder.path().join("absent")), Io, &["absent"]);
    Ok(())
}

/// Believing any of the large claims would be `OutOfMemory`.
#[test]
fn lying_files_are_refused_before_memory_is_set_aside() {
    let Some(numpy) = NumPy::new() else { return };
    numpy.run(
            "import io, struct, zipfile, zlib
def write(name, claimed, present, method=zipfile.ZIP_DEFLATED, listed=None):
    head = io.BytesIO()
    np.lib.format.write_array_header_1_0(head, dict(descr='|u1', fortran_order=False, shape=(claimed,)))
    head = head.getvalue()
    with zipfile.ZipFile(name, 'w', method) as archive:
        archive.writestr('a.npy', head + bytes(present))
        if listed is not None:
            archive.filelist[0].file_size = len(head) + listed
            archive.filelist[0].CRC = zlib.crc32(head + bytes(min(listed, present)))
write('header-claims-more', 1 << 40, 10)
write('header-claims-less', 10, 1 << 22)
write('both-claim-more', 1 << 50, 1 << 22, listed=1 << 50)
write('stored-claims-more', 1 << 50, 10, zipfile.ZIP_STORED, 1 << 50)
write('inflates-beyond', 10, 1 << 22, listed=10)
with zipfile.ZipFile('twice', 'w') as archive:
    archive.writestr('a.npy', 'x'); archive.writestr('a.npy', 'y')
with zipfile.ZipFile('pickle', 'w') as archive:
    archive.writestr('model/data.pkl', 'x')",
        );
    let tensor = |shape: u64, end: u64| {
        let info = format!(r#""dtype": "U8", "shape": [{shape}], "data_offsets": [0, {end}]"#);
        safetensors(&format!(r#"{{"a": {{{info}}}}}"#), &[0; 4])
    };
    let vast = [&u64::MAX.to_le_bytes()[..], b"{}"].concat();
    let made = [("vast", vast), ("far", tensor(1 << 40, 1 << 40)), ("odd", tensor(1 << 40, 4))];
    made.iter().for_each(|(name, bytes)| fs::write(numpy.folder().join(name), bytes).unwrap());
    let refusals = [
        ("header-claims-more", "1099511627776 bytes"),
        ("header-claims-less", "claims 10 bytes"),
        ("both-claim-more", "damaged"),
        ("stored-claims-more", "damaged"),
        ("inflates-beyond", "damaged"),
        ("twice", "two arrays"),
        ("pickle", "PyTorch"),
        ("vast", "limit"),
        ("far", "cut short"),
        ("odd", "damaged"),
    ];
    for (name, words) in refusals {
        assert_fails(read_all(&numpy.folder().join(name)), Format, &[name, words]);
    }
}

#[test]
fn a_failed_save_leaves_the_old_file() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state");
    fs::write(&path, "precious").unwrap();
    let x = Device::cpu().scope(|| Array::<f32>::ones([100_000]))?;
    let (one, mut held) = (NamedArrays::new().with("x", &x), x.copy()?);
    let with_held = one.clone().with("held", &held);
    let _guard = held.host_mut()?;
    for save in FORMATS {
        assert_fails(save(&one.clone().with("x", &x), &path), InvalidInput, &["state", "\"x\""]);
        assert_fails(save(&with_held, &path), cuprum::ErrorKind::Borrowed, &["state"]);
    }
    let brain = one.clone().with("brain", &x.cast::<bf16>()?);
    assert_fails(brain.save_npz(&path), Format, &["brain", "bf16"]);
    assert_fails(one.clone().with("../x", &x).save_npz(&path), InvalidInput, &["../x"]);
    assert_fails(one.with("__metadata__", &x).save_safetensors(&path), InvalidInput, &["reserves"]);
    assert_eq!(fs::read(&path).unwrap(), b"precious");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    Ok(())
}

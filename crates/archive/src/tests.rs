use crate::{Archive, Kernel, Writer};

/// Distinct texts from empty to larger than a chunk.
fn kernels() -> Vec<(String, Kernel)> {
    let text = |i: usize| format!("mov.u32 %r{i}, {i};\n").repeat(i * i * 12);
    (0..40).map(|i| (format!("k{i}"), Kernel { ptx: text(i), digest: !(i as u32) })).collect()
}

fn pack<'a>(kernels: impl Iterator<Item = &'a (String, Kernel)>) -> Vec<u8> {
    let mut writer = Writer::new();
    kernels.for_each(|(entry, kernel)| writer.insert("demo", entry, kernel.clone()));
    writer.to_bytes()
}

#[test]
fn every_kernel_comes_back() {
    let kernels = kernels();
    let bytes = pack(kernels.iter());
    let archive = Archive::parse(&bytes).unwrap();
    assert_eq!(archive.entries().len(), kernels.len());
    for (entry, kernel) in &kernels {
        assert!(archive.kernel("demo", entry).unwrap().as_ref() == Some(kernel), "{entry} differs");
    }
    assert_eq!(archive.kernel("demo", "k"), Ok(None));
    assert_eq!(archive.unavailable(), None);
}

#[test]
fn packages_do_not_share_names() {
    let mut writer = Writer::new();
    let [first, second] = ["first", "second"].map(|ptx| Kernel { ptx: ptx.into(), digest: 0 });
    writer.insert("b", "add", second.clone());
    writer.insert("a", "add", first);
    let bytes = writer.to_bytes();
    let archive = Archive::parse(&bytes).unwrap();
    assert_eq!(archive.entries().collect::<Vec<_>>(), [("a", "add"), ("b", "add")]);
    assert_eq!(archive.kernel("b", "add"), Ok(Some(second)));
    assert_eq!(archive.kernel("c", "add"), Ok(None));
}

#[test]
fn insertion_order_does_not_change_the_bytes() {
    let kernels = kernels();
    assert!(pack(kernels.iter()) == pack(kernels.iter().rev()));
}

#[test]
fn an_archive_is_a_c_string() {
    for bytes in [pack(kernels().iter()), Writer::new().to_bytes()] {
        assert!(std::ffi::CStr::from_bytes_with_nul(&bytes).is_ok());
    }
}

#[test]
fn the_header_comes_back() {
    let mut writer = Writer::new();
    writer.set_unavailable("install rust-src");
    let bytes = writer.to_bytes();
    let archive = Archive::parse(&bytes).unwrap();
    assert_eq!(archive.unavailable(), Some("install rust-src"));
    assert_eq!(archive.entries().len(), 0);
}

#[test]
fn damage_is_an_error_and_never_a_panic() {
    let bytes = pack(kernels()[1..3].iter());
    for len in 0..bytes.len() {
        assert!(Archive::parse(&bytes[..len]).is_err(), "a prefix of {len} bytes was accepted");
    }
    for position in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[position] ^= 0x55;
        let read = Archive::parse(&damaged).and_then(|archive| archive.kernel("demo", "k2"));
        // The checksum of the only chunk ends the archive.
        assert!(read.is_err() || position < bytes.len() - 4);
    }
}

#[test]
fn kernels_of_one_module_store_it_once() {
    // Longer than a chunk, so that compression could not hide a second copy.
    let ptx: String = (0..60_000u32).map(|i| format!("{:x} ", i.wrapping_mul(i))).collect();
    let mut writer = Writer::new();
    writer.insert("demo", "first", Kernel { ptx: ptx.clone(), digest: 1 });
    let alone = writer.to_bytes().len();
    writer.insert("demo", "second", Kernel { ptx: ptx.clone(), digest: 2 });
    let bytes = writer.to_bytes();
    assert!(bytes.len() < alone + 100);
    let found = Archive::parse(&bytes).unwrap().kernel("demo", "second").unwrap();
    assert_eq!(found, Some(Kernel { ptx, digest: 2 }));
}

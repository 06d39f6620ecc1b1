//! Buffers of the user's own types, in kernels.

use cuda_std::glam::{U8Vec3, Vec3, Vec3A};
use cuda_std::vek;
use cuprum::{Array, Buffer, Device, ErrorKind, Graph, Grid, Result, Stream};
use cuprum::{launch, map, map_into, reduce};

use crate::isolated::{FUSE_ALWAYS, on_mock_and_devices};
use crate::kernels::buffers::{
    self as kernels, Camera, Material, Object, Page, Pixel, Shape, Tariff,
};
use crate::kernels::sha256::{self, Digest, Span};
use crate::refusal::assert_fails;

/// NIST's examples, and the empty message.
const MESSAGES: [(&str, &str); 4] = [
    ("abc", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"),
    ("", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"),
    (
        "abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq",
        "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1",
    ),
    (
        "abcdefghbcdefghicdefghijdefghijkefghijklfghijklmghijklmnhijklmnoijklmnopjklmnopqklmnopqrlmnopqrsmnopqrstnopqrstu",
        "cf5b16a778af8380036ce59e7b0492370b249b11e8f07a51afac45037afee9d1",
    ),
];

/// The digest of the digest of "abc".
const ABC_TWICE: &str = "4f8b42c22dd3729b519ba6f68d2da7cc5b2d606d05daed5ad5128cc03e6c6358";

fn hex(digest: Digest) -> String {
    digest.map(|byte| format!("{byte:02x}")).concat()
}

#[test]
fn sha_256_gives_the_published_digests_sanitize() {
    on_mock_and_devices(&[], || {
        let text = MESSAGES.map(|(message, _)| message).concat();
        let span = |(message, _): (&str, _)| Span {
            start: text.find(message).unwrap(),
            len: message.len() as u16,
        };
        let (text, spans) =
            (Array::from_slice(text.as_bytes())?, Buffer::from_slice(&MESSAGES.map(span))?);
        let (digests, grid) = (Buffer::full(5, [0; 32])?, Grid::new(1, 32));
        // SAFETY: a digest for each input.
        unsafe {
            launch(sha256::hash_spans, grid, (&text, &spans, &mut digests.slice(..4)?))?;
            launch(sha256::hash_digests, grid, (&digests.slice(..1)?, &mut digests.slice(4..)?))?;
        }
        let expected = MESSAGES.iter().map(|&(_, digest)| digest).chain([ABC_TWICE]);
        assert_eq!(
            Vec::from_iter(digests.to_vec()?.into_iter().map(hex)),
            Vec::from_iter(expected)
        );

        // SAFETY: refused before it runs.
        let result =
            unsafe { launch(sha256::hash_digests, grid, (&digests, &mut digests.clone())) };
        assert_fails(result, ErrorKind::InvalidInput, &["overlaps"]);
        Ok(())
    });
}

#[test]
fn a_scene_of_structs_and_enums_is_traced_sanitize() {
    const RED: Material = Material::Matte(U8Vec3::new(255, 1, 2));
    let ball = |visible, x, z| Object {
        visible,
        shape: Shape::Sphere { centre: Vec3A::new(x, 0.0, z), radius: 5.0 },
        material: RED,
    };
    let wall = Object { visible: true, shape: Shape::Wall(8.5), material: Material::Mirror };
    let camera =
        Camera { corner: Vec3::new(-6.0, 0.0, -1.0), step: 1.0, size: vek::Vec2::new(13, 5) };
    let expected = |has_wall: bool, x: i32, y: i32| {
        let depth = 10.0 - f64::from(25 - x * x - y * y).sqrt();
        match depth {
            _ if has_wall && (depth.is_nan() || depth > 8.5) => {
                Pixel::Hit { material: Material::Mirror, distance: 9.5 }
            }
            _ if depth.is_nan() => Pixel::Sky,
            _ => Pixel::Hit { material: RED, distance: (depth + 1.0) as f32 },
        }
    };
    on_mock_and_devices(&[], || {
        let objects = Buffer::from_slice(&[ball(false, 2.0, 6.0), ball(true, 0.0, 10.0), wall])?;
        let (camera, mut image) = (Buffer::full(1, camera)?, Buffer::full(65, Pixel::Sky)?);
        for has_wall in [true, false] {
            let objects = objects.slice(..2 + usize::from(has_wall))?;
            // SAFETY: a pixel for each ray.
            unsafe {
                launch(
                    kernels::trace,
                    Grid::covering([13, 5], [8, 4]),
                    (&objects, &camera, &mut image),
                )?
            };
            for (at, pixel) in (0..).zip(image.to_vec()?) {
                match (pixel, expected(has_wall, at % 13 - 6, at / 13)) {
                    (
                        Pixel::Hit { material, distance },
                        Pixel::Hit { material: its, distance: exact },
                    ) => {
                        assert!(
                            material == its && (distance - exact).abs() < 1e-5,
                            "{at}: {pixel:?}"
                        );
                    }
                    (pixel, expected) => assert_eq!(pixel, expected, "{at}"),
                }
            }
        }
        Ok(())
    });
}

fn axpy(factor: u128, x: &Buffer<u128>, y: &mut Buffer<u128>) -> Result<()> {
    assert_eq!(x.len(), y.len());
    // SAFETY: they are of one length.
    unsafe { launch(kernels::wide_axpy, Grid::covering(x.len(), 64), (factor, x, y)) }
}

#[test]
fn streams_are_ordered_by_the_values_that_they_use() {
    on_mock_and_devices(&[], || {
        let (first, second) = (Stream::new()?, Stream::new()?);
        let (mut x, mut y) = (Buffer::full(100, 3u128)?, Buffer::full(100, 1u128)?);
        let mut result = Buffer::pinned(100, 0)?;
        first.scope(|| axpy(1 << 70, &x, &mut y))?;
        second.scope(|| axpy(2, &y, &mut x))?;
        first.scope(|| y.slice(50..)?.copy_from(&x.slice(..50)?))?;
        second.scope(|| result.copy_from(&y))?;
        assert_eq!(*result.host()?, [[(3 << 70) + 1; 50], [(6 << 70) + 5; 50]].concat());
        Ok(())
    });
}

#[test]
fn a_graph_makes_and_uses_buffers() {
    on_mock_and_devices(&[], || {
        // More than one upload's worth, so that the fill copies.
        let mut input = Buffer::full(5000, 1u128)?;
        let (graph, (sum, page)) = Graph::capture(|| {
            let mut sum = Buffer::full(5000, 1 << 100)?;
            for factor in [2, 3] {
                axpy(factor, &input.copy()?, &mut sum)?;
            }
            axpy(1, &Buffer::from_slice(&[10, 20])?, &mut sum.slice(4998..)?)?;
            assert_fails(sum.to_vec(), ErrorKind::Capture, &["during a capture"]);
            Ok((sum, Buffer::full(2, Page { number: 4, address: 0 })?))
        })?;
        assert_fails(sum.get(0), ErrorKind::Capture, &["Graph::launch"]);
        assert_fails(page.get(0), ErrorKind::Capture, &["Graph::launch"]);
        for value in [1, 7] {
            input.copy_from_slice(&[value; 5000])?;
            graph.launch()?;
            let each = (1 << 100) + 5 * value;
            assert_eq!(sum.to_vec()?, [&[each; 4998][..], &[each + 10, each + 20]].concat());
            assert_eq!(page.get(1)?.number, 4);
        }
        Ok(())
    });
}

#[test]
fn a_graph_that_stops_half_way_shows_no_temporary() {
    let test = || {
        let mut x = Array::<f32>::ones([128])?;
        let (graph, (_positive, materials)) = Graph::capture(|| {
            // The product is a temporary of the size of the buffer.
            let positive = cuprum::unfused(|| map(crate::kernels::faults::positive, &(&x * 2.0)))?;
            Ok((positive, Buffer::full(128, Material::Mirror)?))
        })?;
        graph.launch()?;
        x.assign(-1.0)?;
        assert_fails(graph.launch(), ErrorKind::Fault, &["not positive"]);
        assert_fails(materials.to_vec(), ErrorKind::Fault, &["not positive"]);
        x.assign(1.0)?;
        graph.launch()?;
        assert_eq!(materials.to_vec()?, [Material::Mirror; 128]);
        Result::<()>::Ok(())
    };
    Device::cpu().scope(test).unwrap();
}

#[test]
fn every_kind_of_memory_is_aligned_for_its_type() {
    on_mock_and_devices(&[], || {
        let page = Page { number: 1, address: 1 };
        let from = Buffer::from_slice(&[page, Page { number: 5, ..page }])?;
        for to in [Buffer::full(3, page)?, Buffer::mapped(3, page)?, from.copy()?] {
            // SAFETY: two pages on each side.
            unsafe { launch(kernels::turn_pages, Grid::new(1, 2), (&from, &mut to.slice(..2)?))? };
            let pages = to.slice(..2)?.to_vec()?;
            assert_eq!(
                Vec::from_iter(pages.iter().map(|it| (it.number, it.address % 4096))),
                [(2, 0), (6, 0)]
            );
        }
        for len in [0, 3] {
            for buffer in [Buffer::mapped(len, page)?, Buffer::pinned(len, page)?] {
                let guard = buffer.host()?;
                assert!(guard.as_ptr().is_aligned() && *guard == vec![page; len]);
            }
        }
        Ok(())
    });
}

#[test]
fn functions_of_elements_take_buffers_as_slices() {
    let tariffs =
        [(false, 0.5), (true, 9.0), (false, 4.0)].map(|(free, rate)| Tariff { free, rate });
    for settings in [("CUPRUM_FUSE", "0"), FUSE_ALWAYS] {
        on_mock_and_devices(&[settings], || {
            let (mut table, classes) =
                (Buffer::from_slice(&tariffs)?, Array::from_slice(&[0u32, 1, 2, 40])?);
            let amounts = Array::from_slice(&[1, 2, 3, 4])?;
            let all = map(kernels::charge, (&(&amounts * 2), &classes, &table))? + 1.0;
            let few = map(kernels::charge, (1.0f32, &classes, &table.slice(1..2)?))?;
            let free = reduce(kernels::count_free, (&classes.minimum(1)?, &table), ..)?;
            table.copy_from_slice(&[tariffs[0]; 3])?;
            assert_eq!((all.to_vec()?, few.to_vec()?), (vec![2.0, 1.0, 25.0, 33.0], vec![0.0; 4]));
            assert_eq!(free.item()?, 3);

            let points = Buffer::from_slice(&[vek::Vec3::new(1u8, 2, 3), vek::Vec3::new(4, 5, 6)])?;
            let mut heights = Array::empty([2])?;
            map_into(
                kernels::height_of,
                &mut heights,
                (&points, &Buffer::from_slice(&[0u8, 10])?),
            )?;
            assert_eq!(heights.to_vec()?, [12, 15]);

            let numbers = Buffer::from_slice(&[2.0f32, 6.0])?;
            assert_eq!(map(kernels::charge, (&numbers, 0u32, &table))?.to_vec()?, [1.0, 3.0]);
            Ok(())
        });
    }
}

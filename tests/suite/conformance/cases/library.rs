//! Slices, iterators, text and the rest of `core`.

use core::ffi::CStr;
use core::fmt::{Arguments, Write};
use core::hint::black_box;

use super::record::{Operands, Record, digest};

kernel_of_cases!(library_cases);

fn changed<T: Copy + Into<u64>, const N: usize>(mut all: [T; N], change: impl Fn(&mut [T])) -> u64 {
    change(black_box(&mut all));
    digest(all)
}

#[inline(never)]
fn formatted(arguments: Arguments<'_>) -> heapless::String<160> {
    let mut text = heapless::String::new();
    _ = text.write_fmt(arguments);
    text
}

pub fn cases(operands: &Operands, record: &mut Record) {
    let (a, b) = operands.pair::<u128>();
    let (bytes, others) = (a.to_le_bytes(), b.to_be_bytes());
    let (i, j) = (a as usize % 16, (b >> 3) as usize % 16);
    let words: [u32; 40] = core::array::from_fn(|k| (a.rotate_left(3 * k as u32) ^ b) as u32);
    cases!(record, (a, b):
        changed(words, <[_]>::sort_unstable), changed(words, |all| _ = all.select_nth_unstable(i)),
        changed(bytes, |all| all[i..].reverse()), changed(words, |all| all.rotate_left(i + j)),
        changed(bytes, |all| all.copy_within(i.., 0)), changed(bytes, |all| all.copy_within(..16 - j, j)),
        changed(words, |all| all.copy_within(i..i + 20, j)), changed(bytes, |all| all[..i].fill(b as u8)),
        changed(bytes, |all| all[j..].copy_from_slice(&others[..16 - j])), changed(words, |all| all.swap(i, j)),
        bytes[..i] == others[..i], bytes[i..].cmp(&others[j..]), words[..i] == words[j..j + i],
        bytes.contains(&(b as u8)), bytes.starts_with(&others[..j % 3]), bytes.is_ascii(),
        [1, 4, 9, 16, 25, 200].binary_search(&(a as u8)), words.get(a as usize).copied(),
        u32::from_be_bytes(bytes[i % 12..][..4].try_into().unwrap()),
        // SAFETY: inside the array.
        unsafe { black_box(&bytes[i % 8]  as *const u8).cast::<u64>().read_unaligned() },
    );

    // Bytes and halves side by side, which the back end packs into words.
    let signed = bytes.map(|x| x as i8);
    cases!(record, (a, b):
        digest(bytes.iter().zip(others).map(|(x, y)| x.wrapping_add(y) >> 1)),
        u128::from_le_bytes(core::array::from_fn(|k| bytes[k].saturating_sub(others[k]))),
        u128::from_le_bytes(core::array::from_fn(|k| signed[k].max(others[k] as i8) as u8)),
        signed.iter().zip(others).map(|(&x, y)| i32::from(x) * i32::from(y)).sum::<i32>(),
        signed.iter().map(|&x| f32::from(x) / 3.0).sum::<f32>(), signed.iter().min().copied(),
    );

    cases!(record, (a, b):
        digest(words.chunks(i + 1).map(|part| part[part.len() - 1])),
        digest(words.windows(3).step_by(j + 1).rev().map(|it| it[0] ^ it[2])),
        digest(bytes.into_iter().chain(others).skip(i).take_while(|&x| x != b as u8)),
        digest(bytes.into_iter().flat_map(|x| 0..x % 4).cycle().take(j * 3)),
        digest(bytes.split(|&x| x < 9).map(|part| part.len() as u64)),
        words.iter().enumerate().max_by_key(|it| it.1).map(|it| it.0), bytes.iter().rposition(|&x| x > 99),
        words.iter().try_fold(0u32, |sum, &x| sum.checked_add(x >> j)), (i..=j).product::<usize>(),
        (0..a as u32 as u64 % 1000).map(|k| k * k).sum::<u64>(), words.iter().is_sorted(),
    );

    let (letter, _) = operands.pair::<char>();
    let text = formatted(format_args!("{letter}{:+08} {:#x},{:?}", a as i32, b, Some((i, "é\n"))));
    let terminated: [u8; 17] = core::array::from_fn(|k| bytes.get(k).copied().unwrap_or(0));
    cases!(record, (a, b, letter):
        digest(text.bytes()), digest(text.chars().rev()), text.find("0x1"), text.split(',').count(),
        digest(letter.to_uppercase()), letter.is_alphabetic(), core::str::from_utf8(&bytes[..i]).is_ok(),
        formatted(format_args!("{}", a as i128)).parse::<i64>().ok(),
        // SAFETY: the last byte is zero.
        unsafe { CStr::from_ptr(black_box(terminated.as_ptr().cast())) }.count_bytes(),
    );
    let (x, _) = operands.pair::<f64>();
    let text = formatted(format_args!("{x:e}"));
    cases!(record, x: digest(text.bytes()), text.parse::<f32>().ok());
}

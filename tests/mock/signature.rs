//! What a kernel's PTX says about its launches.

use std::ops::Range;

use crate::stand_ins;

pub struct Signature {
    /// Where each parameter lies among the arguments' bytes.
    pub parameters: Vec<Range<usize>>,
    pub max_threads: u32,
    pub block: Option<[u32; 3]>,
    pub cluster: Option<[u32; 3]>,
    /// That of the whole module, which is exact for the usual module of one kernel.
    pub static_shared: usize,
}

/// The bytes and the alignment of a declaration such as `.param .align 8 .b8 name[24]`.
fn layout(declaration: &str) -> (usize, usize) {
    let words: Vec<_> = declaration.split_whitespace().collect();
    let bits = |word: &&str| {
        word.strip_prefix('.')?.trim_start_matches(['b', 'f', 's', 'u']).parse::<usize>().ok()
    };
    let element = words.iter().find_map(bits).unwrap_or(8) / 8;
    let lengths = declaration.split(['[', ']']).skip(1).filter_map(|len| len.parse::<usize>().ok());
    // After `.ptr`, an alignment is that of the memory pointed to.
    let mut own = words.iter().take_while(|word| !word.starts_with(".ptr"));
    let alignment =
        own.find(|word| **word == ".align").and(own.next()).and_then(|n| n.parse().ok());
    (element * lengths.product::<usize>(), alignment.unwrap_or(element))
}

/// The sides that a directive such as `.maxntid 256, 1` gives.
fn sides(directives: &str, name: &str) -> Option<[u32; 3]> {
    let numbers = directives.split_once(name)?.1.split('.').next()?;
    let mut numbers = numbers.split(',').map(|number| number.trim().parse().ok());
    Some([(); 3].map(|()| numbers.next().flatten().unwrap_or(1)))
}

impl Signature {
    pub fn of(kernel: &str, ptx: &str) -> Option<Self> {
        let mut entries = ptx.split(".entry").skip(1);
        let entry = entries
            .find_map(|it| it.trim_start().strip_prefix(kernel)?.trim_start().strip_prefix('('))?;
        let head = entry.split('{').next()?;
        let (declared, directives) = head.split_once(')').unwrap_or((head, ""));
        let layouts: Vec<_> = match stand_ins::parameters(kernel) {
            Some(sizes) => sizes.iter().map(|&bytes| (bytes, bytes)).collect(),
            None => declared.split(".param").skip(1).map(layout).collect(),
        };
        let mut end = 0usize;
        let place = |(bytes, alignment)| {
            end = end.next_multiple_of(alignment) + bytes;
            end - bytes..end
        };
        let shared = ptx.lines().map(str::trim_start).filter(|line| line.starts_with(".shared "));
        let block = sides(directives, ".reqntid");
        let most = sides(directives, ".maxntid").or(block);
        Some(Self {
            parameters: layouts.into_iter().map(place).collect(),
            max_threads: most.map_or(1024, |sides| sides.iter().product()),
            block,
            cluster: sides(directives, ".reqnctapercluster"),
            static_shared: shared.map(|line| layout(line).0).sum(),
        })
    }
}

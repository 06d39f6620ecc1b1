//! A kernel's panic that ends the process.

#[path = "../../../crates/std/src/cpu/panics.rs"]
mod panics;

fn main() {
    let words = [0u32; 2];
    let misaligned = words.as_ptr().wrapping_byte_add(1);
    let _ = panics::catch(|| panic!("the first panic"));
    let _ = panics::catch(|| unsafe { *misaligned });
}

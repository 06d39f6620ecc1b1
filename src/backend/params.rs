//! The arguments of a launch, as bytes.

use std::mem::MaybeUninit;

use smallvec::SmallVec;

/// The alignment of every parameter. One that needs more is copied out before it is used.
type Chunk = MaybeUninit<u128>;

/// Each parameter's bytes, in order.
#[derive(Clone, Default)]
pub struct Params {
    chunks: Vec<Chunk>,
    /// Each parameter's start and size, in bytes.
    spans: SmallVec<[(u32, u32); 4]>,
}

impl Params {
    pub fn with_capacity(bytes: usize) -> Self {
        Self {
            chunks: Vec::with_capacity(bytes.div_ceil(size_of::<Chunk>())),
            spans: SmallVec::new(),
        }
    }

    /// Adds a parameter.
    pub fn push<T: Copy>(&mut self, value: &T) {
        self.spans.push((size_of_val(self.chunks.as_slice()) as u32, 0));
        self.append(value);
    }

    /// One parameter of these words.
    pub fn of_words(words: &[u64]) -> Self {
        let mut params = Self::with_capacity(size_of_val(words));
        params.spans.push((0, size_of_val(words) as u32));
        // SAFETY: there is room for them, and a chunk need not be initialised.
        unsafe {
            params.chunks.set_len(words.len().div_ceil(2));
            params.chunks.as_mut_ptr().cast::<u64>().copy_from(words.as_ptr(), words.len());
        }
        params
    }

    /// Replaces a word of the first parameter.
    #[inline]
    pub fn set_word(&mut self, at: usize, word: u64) {
        // SAFETY: a chunk is two words.
        unsafe { self.chunks[at / 2].as_mut_ptr().cast::<u64>().add(at % 2).write(word) };
    }

    /// Adds a field to the last parameter, which must end where the field may start.
    pub fn append<T: Copy>(&mut self, value: &T) {
        let (start, size) = self.spans.last_mut().expect("a parameter to append to");
        let at = (*start + *size) as usize;
        *size += size_of::<T>() as u32;
        self.chunks.resize_with((at + size_of::<T>()).div_ceil(size_of::<Chunk>()), Chunk::uninit);
        // SAFETY: just made room for it.
        unsafe { self.chunks.as_mut_ptr().byte_add(at).cast::<T>().write_unaligned(*value) };
    }

    pub fn sizes(&self) -> impl ExactSizeIterator<Item = usize> {
        self.spans.iter().map(|&(_, size)| size as usize)
    }

    /// A pointer to each parameter: the form that both the driver and the CPU's entries take.
    #[inline]
    pub fn pointers(&self) -> SmallVec<[*const u8; 8]> {
        let (base, mut pointers) = (self.chunks.as_ptr().cast::<u8>(), SmallVec::new());
        self.spans.iter().for_each(|&(start, _)| pointers.push(base.wrapping_add(start as usize)));
        pointers
    }
}

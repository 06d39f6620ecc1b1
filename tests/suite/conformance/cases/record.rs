//! What a group of cases reads and writes.

use core::cmp::Ordering;
use core::fmt::Debug;

/// The bits of one thread's operands: a pair for each integer width, then for `f32` and `f64`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Operands(pub [[u128; 2]; 7]);

impl Operands {
    #[inline(always)]
    pub fn pair<T: Primitive>(&self) -> (T, T) {
        let [a, b] = self.0[T::PLACE];
        (T::with_bits(a), T::with_bits(b))
    }
}

pub trait Primitive: Copy {
    const PLACE: usize;
    fn with_bits(bits: u128) -> Self;
}

/// An expression, and its operands with their types.
#[cfg(not(target_os = "cuda"))]
pub type Label = (&'static str, std::rc::Rc<str>);

/// Where the results of one thread go.
pub struct Record {
    next: *mut u128,
    /// One for each result. Only the reference run keeps them.
    #[cfg(not(target_os = "cuda"))]
    pub labels: Option<Vec<Label>>,
    #[cfg(not(target_os = "cuda"))]
    operands: std::rc::Rc<str>,
}

impl Record {
    /// # Safety
    ///
    /// `results` must have room for all that is put.
    pub unsafe fn new(results: *mut u128) -> Self {
        Self {
            next: results,
            #[cfg(not(target_os = "cuda"))]
            labels: None,
            #[cfg(not(target_os = "cuda"))]
            operands: "".into(),
        }
    }

    #[inline(always)]
    pub fn describe<T: Debug>(&mut self, _operands: &T) {
        #[cfg(not(target_os = "cuda"))]
        if self.labels.is_some() {
            self.operands = format!("{_operands:?}: {}", core::any::type_name::<T>()).into();
        }
    }

    /// Gives up a result, for a case to use as memory of the kind that kernels are passed.
    pub fn scratch(&mut self) -> *mut u128 {
        let cell = self.next;
        self.put("what is left in the scratch memory", 0);
        cell
    }

    #[cfg_attr(not(target_os = "cuda"), inline(never))]
    fn put(&mut self, _expression: &'static str, bits: u128) {
        #[cfg(not(target_os = "cuda"))]
        if let Some(labels) = &mut self.labels {
            labels.push((_expression, self.operands.clone()));
        }
        // SAFETY: the promise made to `new`.
        unsafe {
            self.next.write(bits);
            self.next = self.next.add(1);
        }
    }
}

/// A value that takes a fixed number of results.
pub trait Outcome {
    fn put(self, record: &mut Record, expression: &'static str);
}

/// Records each expression. The values before the colon are shown with any that differs.
macro_rules! cases {
    ($record:ident, $operands:tt: $($case:expr),+ $(,)?) => {{
        $record.describe(&$operands);
        $(super::record::Outcome::put($case, $record, stringify!($case));)+
    }};
}

/// Defines the kernel that runs `cases`, with a thread for each set of operands.
macro_rules! kernel_of_cases {
    ($name:ident) => {
        #[cuda_std::kernel(max_threads = 32)]
        pub unsafe fn $name(operands: &[u64], results: *mut u64, each: u64) {
            let i = cuda_std::thread::index_1d() as usize;
            if i < size_of_val(operands) / size_of::<Operands>() {
                // SAFETY: both arrays are aligned, and each thread has room for `each` results.
                unsafe {
                    let mut record = Record::new(results.cast::<u128>().add(i * each as usize));
                    cases(&*operands.as_ptr().cast::<Operands>().add(i), &mut record);
                }
            }
        }
    };
}

macro_rules! primitives {
    ($($type:ty: $place:expr, |$bits:ident| $from:expr, |$value:ident| $to:expr;)*) => {$(
        impl Primitive for $type {
            const PLACE: usize = $place;

            #[inline(always)]
            fn with_bits($bits: u128) -> Self {
                $from
            }
        }

        impl Outcome for $type {
            #[inline(always)]
            fn put(self, record: &mut Record, expression: &'static str) {
                let $value = self;
                record.put(expression, $to);
            }
        }
    )*};
    ($($integer:ty),*) => {
        primitives!($($integer: size_of::<$integer>().ilog2() as usize, |bits| bits as _, |x| x as _;)*);
    };
}

primitives!(u8, i8, u16, i16, u32, i32, u64, i64, usize, isize, u128, i128);
primitives! {
    f32: 5, |bits| f32::from_bits(bits as u32), |x| if x.is_nan() { u128::MAX } else { x.to_bits().into() };
    f64: 6, |bits| f64::from_bits(bits as u64), |x| if x.is_nan() { u128::MAX } else { x.to_bits().into() };
    bool: 0, |bits| bits & 1 == 1, |x| x.into();
    char: 2, |bits| char::from_u32(bits as u32 % 0x11_0000).unwrap_or('é'), |x| x.into();
}

impl Outcome for Ordering {
    fn put(self, record: &mut Record, expression: &'static str) {
        (self as i8).put(record, expression);
    }
}

impl<T: Outcome + Default> Outcome for Option<T> {
    fn put(self, record: &mut Record, expression: &'static str) {
        (self.is_some(), self.unwrap_or_default()).put(record, expression);
    }
}

impl<T: Outcome> Outcome for Result<T, T> {
    fn put(self, record: &mut Record, expression: &'static str) {
        (self.is_ok(), self.unwrap_or_else(|error| error)).put(record, expression);
    }
}

impl<A: Outcome, B: Outcome> Outcome for (A, B) {
    fn put(self, record: &mut Record, expression: &'static str) {
        self.0.put(record, expression);
        self.1.put(record, expression);
    }
}

impl<T: Outcome, const N: usize> Outcome for [T; N] {
    fn put(self, record: &mut Record, expression: &'static str) {
        self.into_iter().for_each(|part| part.put(record, expression));
    }
}

/// One number for a sequence of any length: its FNV-1a hash.
pub fn digest<T: Into<u64>>(values: impl IntoIterator<Item = T>) -> u64 {
    let step = |hash: u64, value: T| (hash ^ value.into()).wrapping_mul(0x100_0000_01b3);
    values.into_iter().fold(0xcbf2_9ce4_8422_2325, step)
}

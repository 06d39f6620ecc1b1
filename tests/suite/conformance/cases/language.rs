//! Enums, patterns, layouts, statics, closures, trait objects, recursion and destructors.

use core::any::Any;
use core::cell::{Cell, RefCell};
use core::hint::black_box;
use core::num::NonZeroU8;
use core::pin::pin;
use core::task::{Context, Poll, Waker};

use super::record::{Operands, Record, digest};

kernel_of_cases!(language_cases);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Value {
    Nothing,
    Small(Option<NonZeroU8>),
    Pair { x: i16, y: u64 },
    Wide(i128),
    Flags([bool; 3]),
}

#[inline(never)]
fn value(n: u64) -> Value {
    match n % 5 {
        0 => Value::Nothing,
        1 => Value::Small(NonZeroU8::new((n >> 3) as u8)),
        2 => Value::Pair { x: n as i16, y: !n },
        3 => Value::Wide(-i128::from(n) << 40),
        _ => Value::Flags([n & 8 > 0, n & 16 > 0, n & 32 > 0]),
    }
}

#[inline(never)]
fn weight(value: Value) -> i128 {
    match value {
        Value::Nothing | Value::Small(None) => -1,
        Value::Small(Some(n)) => n.get().into(),
        Value::Pair { x: x @ ..0, .. } => x.into(),
        Value::Pair { y, .. } => y.into(),
        Value::Wide(n) => n,
        Value::Flags([true, rest @ ..]) => rest[1].into(),
        Value::Flags(_) => 2,
    }
}

/// Dense enough for a table of branches.
#[inline(never)]
fn instruction(code: u8, x: u32) -> u32 {
    match code % 12 {
        0 => x ^ 1,
        1 => x / 3,
        2 => x.rotate_left(3),
        3 => x.count_ones(),
        4 => x % 11,
        5 | 9 => !x,
        6 => x.wrapping_mul(x),
        7 => x.swap_bytes(),
        8 => x >> 9,
        _ => x,
    }
}

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Packed(u8, u64, i16, f32);

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Aligned([u8; 3]);

#[inline(never)]
fn through_a_call<T>(value: T) -> T {
    black_box(value)
}

trait Shape {
    fn size(&self, scale: u32) -> u64;
    fn sides(&self) -> u8 {
        0
    }
}

struct Dot;
struct Rectangle(u16, u16);
struct Both<'a>(&'a dyn Shape, &'a dyn Shape);

impl Shape for Dot {
    fn size(&self, scale: u32) -> u64 {
        scale.into()
    }
}

impl Shape for Rectangle {
    fn size(&self, scale: u32) -> u64 {
        u64::from(self.0) * u64::from(self.1) + u64::from(scale)
    }

    fn sides(&self) -> u8 {
        4
    }
}

impl Shape for Both<'_> {
    fn size(&self, scale: u32) -> u64 {
        self.0.size(scale) + self.1.size(scale / 2)
    }
}

struct Link(i8, Option<&'static Link>);

static PRIMES: [u16; 8] = [2, 3, 5, 7, 11, 13, 17, 65521];
static WIDE: [(u8, i128, f64); 2] = [(1, i128::MIN + 5, -0.0), (255, 1 << 70, 1e-310)];
static NAMES: [&str; 3] = ["copper", "", "naïve ☃"];
static LAST: Link = Link(-3, None);
static CHAIN: Link = Link(1, Some(&Link(2, Some(&LAST))));
static INSIDE: &[u16] = PRIMES.split_at(5).1;
static STEPS: [fn(u32) -> u32; 3] = [u32::reverse_bits, |x| x / 5, ackermann_of_two];
static SHAPES: [&(dyn Shape + Sync); 2] = [&Dot, &Rectangle(3, 4)];

fn ackermann(m: u32, n: u32) -> u32 {
    match (m, n) {
        (0, _) => n + 1,
        (_, 0) => ackermann(m - 1, 1),
        _ => ackermann(m - 1, ackermann(m, n - 1)),
    }
}

fn ackermann_of_two(n: u32) -> u32 {
    ackermann(2, n % 16)
}

/// Recursion through two functions, with memory in each frame that the next one reads.
#[inline(never)]
fn descend(depth: u8, above: &[u32; 4]) -> u32 {
    if depth == 0 { above[3] } else { turn(depth, above.map(|x| x.rotate_left(7) ^ 9)) ^ above[1] }
}

#[inline(never)]
fn turn(depth: u8, mut own: [u32; 4]) -> u32 {
    own.rotate_left(1);
    descend(depth - 1, &own).wrapping_add(own[usize::from(depth % 4)])
}

struct Noisy<'a>(&'a Cell<u32>, u32);

impl Drop for Noisy<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() * 10 + self.1);
    }
}

fn order_of_drops(n: u8) -> u32 {
    let log = Cell::new(0);
    'early: {
        let (first, _second) = (Noisy(&log, 1), Noisy(&log, 2));
        if n & 1 == 1 {
            drop(first);
        }
        if n & 2 == 2 {
            break 'early;
        }
        let _rest = [Noisy(&log, 3), Noisy(&log, 4)];
    }
    log.get()
}

fn awaited(x: u32) -> u32 {
    let mut waits = x % 3;
    let pause = core::future::poll_fn(|_| match waits.checked_sub(1) {
        Some(fewer) => {
            waits = fewer;
            Poll::Pending
        }
        None => Poll::Ready(x / 2),
    });
    let mut task = pin!(async { pause.await ^ 5 });
    let mut context = Context::from_waker(Waker::noop());
    let poll = |polls| match task.as_mut().poll(&mut context) {
        Poll::Ready(value) => Some(value + polls),
        Poll::Pending => None,
    };
    (0..9).find_map(poll).unwrap_or(0)
}

pub fn cases(operands: &Operands, record: &mut Record) {
    let (a, b) = operands.pair::<u64>();
    let (x, y, i) = (a as u32, b as u32, a as usize);
    cases!(record, (a, b):
        weight(value(a)), value(a) == value(b), value(a).partial_cmp(&value(b)).map(|it| it as i8),
        instruction(a as u8, y), [size_of::<Value>(), align_of::<u128>(), size_of::<Option<char>>()],
    );

    let packed = through_a_call(Packed(a as u8, b, x as i16, y as f32));
    let aligned = through_a_call(Aligned([a as u8, 2, b as u8]));
    let mut grid = through_a_call([[x as u8; 7]; 9]);
    grid[i % 9][y as usize % 7] = 1;
    cases!(record, (a, b):
        ((packed.0, packed.1), (packed.2, packed.3)), aligned.0, black_box(&raw const aligned).addr() % 64,
        digest(through_a_call(grid).into_iter().flatten()),
        through_a_call((a as i8, a < b)), through_a_call(a as i16) as i64, through_a_call(i128::from(x) << 90),
        through_a_call([a as u8, b as u8, 3]), through_a_call(Some(x as f32)),
    );

    let links = core::iter::successors(Some(black_box(&CHAIN)), |link| link.1);
    cases!(record, (a, b):
        PRIMES[i % 8], (WIDE[i % 2].0, (WIDE[i % 2].1, WIDE[i % 2].2)), digest(NAMES[i % 3].bytes()),
        links.map(|link| link.0).nth(i % 4), black_box(&INSIDE)[i % 3], STEPS[i % 3](y), SHAPES[i % 2].size(y),
    );

    let (rectangle, mut sum) = (Rectangle(a as u16, b as u16), a);
    let inner = Both(SHAPES[i % 2], &rectangle);
    let outer = Both(&inner, &inner);
    let shapes = black_box::<[&dyn Shape; 3]>([&Dot, &rectangle, &outer]);
    let mut accumulate = |n| {
        sum = sum.wrapping_add(n);
        sum
    };
    let add = black_box::<&mut dyn FnMut(u64) -> u64>(&mut accumulate);
    let anything = black_box::<[&dyn Any; 2]>([&x, &b]);
    let cell = RefCell::new(x);
    let borrowed = (a < b).then(|| cell.borrow());
    cases!(record, (a, b):
        shapes[i % 3].size(y), shapes[i % 3].sides(), size_of_val(shapes[i % 3]), [add(b), add(3)],
        anything[i % 2].downcast_ref::<u32>().copied(), (cell.try_borrow_mut().is_ok(), borrowed.is_some()),
        ackermann(x % 3, y % 20), descend(a as u8 % 40, &[x, y, 1, 2]), order_of_drops(a as u8), awaited(x),
    );
}

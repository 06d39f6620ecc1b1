//! A parsed module: lists of operations, with every name resolved.

use std::ops::Range;

use super::types::Type;

/// A register's place in a function's frame. Constants are registers too, at negative places.
pub type Slot = i32;

/// The special registers, each of which has the slot of its position. `run` fills them in.
pub const SPECIALS: [&str; 22] = [
    "%tid.x",
    "%tid.y",
    "%tid.z",
    "%ntid.x",
    "%ntid.y",
    "%ntid.z",
    "%ctaid.x",
    "%ctaid.y",
    "%ctaid.z",
    "%nctaid.x",
    "%nctaid.y",
    "%nctaid.z",
    "%laneid",
    "%warpid",
    "%dynamic_smem_size",
    "WARP_SZ",
    "%lanemask_eq",
    "%lanemask_lt",
    "%lanemask_le",
    "%lanemask_gt",
    "%lanemask_ge",
    "%smid",
];

/// The address of the function's local variables.
pub const FRAME: Slot = SPECIALS.len() as Slot;
pub const CARRY: Slot = FRAME + 1;
/// Takes the results that nothing wants.
pub const SINK: Slot = CARRY + 1;
/// For the steps within one instruction.
pub const SCRATCH: Range<Slot> = SINK + 1..SINK + 9;

/// Where things lie. The spaces with 32-bit addresses share none, so that a confusion shows.
pub mod addresses {
    /// Each shared array has this many addresses, and array 0 is the dynamic one.
    pub const SHARED_STEP: u64 = 1 << 18;
    pub const SHARED: u64 = 1 << 28;
    pub const LOCAL: u64 = 2 << 28;
    pub const ARGUMENTS: u64 = 3 << 28;
    /// Added to one of the above, it gives a generic address.
    pub const GENERIC: u64 = 1 << 60;

    pub const FUNCTIONS: u64 = 1 << 59;
    pub const VARIABLE_STEP: u64 = 1 << 32;
    pub const VARIABLES: u64 = 1 << 61;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    Generic,
    /// Also the constant space.
    Global,
    Shared,
    Local,
    /// A kernel's arguments, or those of a call, which are in local memory.
    Param,
}

impl Space {
    pub const NAMES: [(&str, Self); 8] = [
        (".global", Self::Global),
        (".const", Self::Global),
        (".shared", Self::Shared),
        (".shared::cta", Self::Shared),
        (".local", Self::Local),
        (".param", Self::Param),
        (".param::entry", Self::Param),
        (".param::func", Self::Param),
    ];

    /// What turns an address in this space into a generic one.
    pub fn window(self) -> u64 {
        if matches!(self, Self::Generic | Self::Global) { 0 } else { addresses::GENERIC }
    }
}

pub type Formula = Box<dyn Fn(u64, u64, u64, u64) -> u64 + Send>;

/// An access to memory.
#[derive(Clone, Copy)]
pub struct Access {
    pub space: Space,
    pub base: Slot,
    pub offset: i32,
    pub element: Type,
    pub elements: u8,
    /// Atomic or volatile: two such accesses do not race.
    pub strong: bool,
}

pub enum Op {
    Compute {
        to: Slot,
        from: [Slot; 4],
        formula: Formula,
    },
    Load(Access, [Slot; 4]),
    Store(Access, [Slot; 4]),
    /// The formula gets the old value and the operands.
    Atomic {
        access: Access,
        to: Slot,
        from: [Slot; 2],
        formula: Formula,
    },
    Branch {
        predicate: Slot,
        when: bool,
        target: usize,
    },
    /// Goes on at one of the `len` branches that follow.
    Switch {
        index: Slot,
        len: usize,
    },
    /// The ranges are places among the caller's local variables.
    Call {
        function: Slot,
        arguments: Box<[Range<usize>]>,
        results: Box<[Range<usize>]>,
    },
    Return,
    Exit,
    Trap,
    Warp(Collective),
    Barrier(Barrier),
}

/// What the lanes of a warp do together.
#[derive(Clone, Copy)]
pub struct Collective {
    pub kind: CollectiveKind,
    pub mask: Slot,
    pub from: [Slot; 3],
    /// A value and a predicate.
    pub to: [Slot; 2],
}

#[derive(Clone, Copy, PartialEq)]
pub enum CollectiveKind {
    Sync,
    ActiveMask,
    MatchAny,
    Shuffle(Shuffle),
    Vote(Vote),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Vote {
    All,
    Any,
    Uniform,
    Ballot,
    Count,
}

#[derive(Clone, Copy)]
pub struct Barrier {
    pub number: Slot,
    /// `None` for the whole block.
    pub threads: Option<Slot>,
    /// Whether all must be at the same instruction.
    pub aligned: bool,
    pub waits: bool,
    /// With the predicate and the result.
    pub vote: Option<(Vote, Slot, Slot)>,
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    /// Empty if it is only declared.
    pub ops: Vec<Op>,
    /// Where in the source each operation comes from.
    pub origins: Vec<usize>,
    /// In the order of their slots, so the last is at -1.
    pub constants: Vec<u64>,
    pub registers: usize,
    pub local_bytes: usize,
    /// Places among its local variables; for a kernel, among the launch's arguments.
    pub parameters: Vec<Range<usize>>,
    pub results: Vec<Range<usize>>,
}

#[derive(Default)]
pub struct Program {
    pub(super) functions: Vec<Function>,
    /// The contents of each global or constant variable.
    pub(super) variables: Vec<Vec<u8>>,
    /// The bytes of each static shared array.
    pub(super) shared: Vec<usize>,
}

//! Logic on `bool`, and bit operations on integers.

use cuprum_kernels::bitwise;

use super::forms::{methods, operators, unary_operator};
use crate::{Bits, Integer};

operators! { Bits, Operand<Element> [bool, u8, i8, u16, i16, i32, u32, i64, u64]:
    "&" BitAnd::bitand, BitAndAssign::bitand_assign,
        try_bitand, try_bitand_assign, bitand_into = bitwise::bitand;
    "|" BitOr::bitor, BitOrAssign::bitor_assign,
        try_bitor, try_bitor_assign, bitor_into = bitwise::bitor;
    "^" BitXor::bitxor, BitXorAssign::bitxor_assign,
        try_bitxor, try_bitxor_assign, bitxor_into = bitwise::bitxor;
}

operators! { Integer, Operand<Element> [u8, i8, u16, i16, i32, u32, i64, u64]:
    /// A count that is negative, or at least the type's width, gives 0.
    "<<" Shl::shl, ShlAssign::shl_assign, try_shl, try_shl_assign, shl_into = bitwise::shl;
    /// A count that is negative, or at least the type's width, gives -1 for a negative element and
    /// 0 otherwise.
    ">>" Shr::shr, ShrAssign::shr_assign, try_shr, try_shr_assign, shr_into = bitwise::shr;
}

methods! { Bits:
    /// `!self`.
    try_not() -> T, not_into = bitwise::not;
}

unary_operator!(Bits: Not::not = try_not);

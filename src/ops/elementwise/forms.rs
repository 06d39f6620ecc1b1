//! Macros that give an elementwise kernel its public forms.

use crate::Result;

/// Operators cannot return an error, so they panic with its message at the caller's line.
#[track_caller]
pub(crate) fn or_panic<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

/// Runs a kernel on operands: into a new array of the given element type, or into an array.
macro_rules! call {
    ($kernel:ty, [$($operand:ident),*] -> $element:ty) => {
        $crate::engine::builtin::apply(
            <$kernel>::INSTANCES,
            <$element as $crate::AnyElement>::ELEMENT_TYPE,
            &[$($crate::engine::operand::Sealed::input(&$operand)),*],
        )
        .map($crate::Array::<$element>::from_raw)
    };
    ($kernel:ty, [$($operand:ident),*] => $out:ident) => {
        $crate::engine::builtin::apply_into(
            <$kernel>::INSTANCES,
            &$out.raw,
            &[$($crate::engine::operand::Sealed::input(&$operand)),*],
        )
    };
}

/// Defines methods, each with its write-into form. Operands after `self` may be scalars.
macro_rules! methods {
    ($bound:ident: $($rows:tt)*) => {
        $crate::ops::elementwise::forms::methods! { $bound, Operand<Element>: $($rows)* }
    };
    ($bound:ident, $operands:ident<$item:ident>: $(
        $(#[$doc:meta])*
        $name:ident($($operand:ident),*) -> $element:ty, $into:ident = $kernel:ty;
    )*) => {$(
        impl<T: $bound> $crate::Array<T> {
            $(#[$doc])*
            pub fn $name(
                &self,
                $($operand: impl $crate::$operands<$item = T>),*
            ) -> $crate::Result<$crate::Array<$element>> {
                $crate::ops::elementwise::forms::call!($kernel, [self $(, $operand)*] -> $element)
            }
        }

        #[doc = concat!("[`", stringify!($name), "`](crate::Array::", stringify!($name), "), into `out`.")]
        pub fn $into<T: $bound>(
            out: &mut $crate::Array<$element>,
            x: impl $crate::$operands<$item = T>,
            $($operand: impl $crate::$operands<$item = T>),*
        ) -> $crate::Result<()> {
            $crate::ops::elementwise::forms::call!($kernel, [x $(, $operand)*] => out)
        }
    )*};
}

/// Implements a unary operator through the method that is its fallible form.
macro_rules! unary_operator {
    ($bound:ident: $trait:ident::$method:ident = $try:ident) => {
        impl<T: $bound> std::ops::$trait for &$crate::Array<T> {
            type Output = $crate::Array<T>;

            #[track_caller]
            fn $method(self) -> Self::Output {
                $crate::ops::elementwise::forms::or_panic(self.$try())
            }
        }

        impl<T: $bound> std::ops::$trait for $crate::Array<T> {
            type Output = Self;

            #[track_caller]
            fn $method(self) -> Self {
                $crate::ops::elementwise::forms::or_panic(self.$try())
            }
        }
    };
}

/// Defines binary operators, each with its fallible, in-place and write-into forms. The list has
/// the types of the bound, which may stand on the left as scalars.
macro_rules! operators {
    ($bound:ident, $operands:ident<$item:ident> $scalars:tt: $(
        $(#[$doc:meta])*
        $symbol:literal $trait:ident::$method:ident, $assign_trait:ident::$assign:ident,
        $try:ident, $try_assign:ident, $into:ident = $kernel:ty;
    )*) => {$(
        $crate::ops::elementwise::forms::methods! { $bound, $operands<$item>:
            #[doc = concat!("`self ", $symbol, " other`, with broadcasting.")]
            $(#[$doc])*
            $try(other) -> T, $into = $kernel;
        }

        impl<T: $bound> $crate::Array<T> {
            #[doc = concat!("`self ", $symbol, "= other`; `other` broadcasts to this array's shape.")]
            pub fn $try_assign(
                &mut self,
                other: impl $crate::$operands<$item = T>,
            ) -> $crate::Result<()> {
                let this = &*self;
                $crate::ops::elementwise::forms::call!($kernel, [this, other] => this)
            }
        }

        impl<T: $bound, O: $crate::$operands<$item = T>> std::ops::$assign_trait<O>
            for $crate::Array<T>
        {
            #[track_caller]
            fn $assign(&mut self, other: O) {
                $crate::ops::elementwise::forms::or_panic(self.$try_assign(other));
            }
        }

        operators!(@one [T: $bound, O: $crate::$operands<$item = T>]
            $kernel, $trait::$method, $crate::Array<T>, O, T);
        operators!(@one [T: $bound, O: $crate::$operands<$item = T>]
            $kernel, $trait::$method, &$crate::Array<T>, O, T);
        operators!(@one [T: $bound, O: $crate::$operands<$item = T>]
            $kernel, $trait::$method, &mut $crate::Array<T>, O, T);
        operators!(@one [T: $bound] $kernel, $trait::$method, $crate::Literal<T>, $crate::Array<T>, T);
        operators!(@one [T: $bound] $kernel, $trait::$method, $crate::Literal<T>, &$crate::Array<T>, T);
        operators!(@scalars $scalars $kernel, $trait::$method);
    )*};
    (@scalars [$($scalar:ty),*] $kernel:ty, $trait:ident::$method:ident) => {$(
        operators!(@one [] $kernel, $trait::$method, $scalar, $crate::Array<$scalar>, $scalar);
        operators!(@one [] $kernel, $trait::$method, $scalar, &$crate::Array<$scalar>, $scalar);
    )*};
    (@one [$($generics:tt)*] $kernel:ty, $trait:ident::$method:ident,
     $left:ty, $right:ty, $element:ty) => {
        impl<$($generics)*> std::ops::$trait<$right> for $left {
            type Output = $crate::Array<$element>;

            // So that only the few of these that a program uses are compiled.
            #[inline]
            #[track_caller]
            fn $method(self, other: $right) -> Self::Output {
                $crate::ops::elementwise::forms::or_panic(
                    $crate::ops::elementwise::forms::call!($kernel, [self, other] -> $element),
                )
            }
        }
    };
}

pub(crate) use {call, methods, operators, unary_operator};

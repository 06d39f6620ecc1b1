//! Which type parameters are compiled as `Portable<T>`, whose operators behave alike on every device.

use proc_macro2::{Ident, TokenStream};
use syn::{GenericArgument, Generics, Path, PathArguments, TypeParamBound, WherePredicate};

use crate::function::last_name;

const OURS: &str = "Element Number Float Integer Bits AnyElement AnyNumber AnyFloat";

/// The other traits that `Portable<T>` has wherever `T` has them.
const PASSED_ON: &str = "Copy Clone Default Sized Send Sync Debug Display PartialEq PartialOrd \
    DeviceCopy Pod Zeroable Neg Not BitAnd BitOr BitXor Add Sub Mul Div Rem \
    AddAssign SubAssign MulAssign DivAssign RemAssign";

/// Whether the parameter `name` has one of the number traits of `std`, and no bound that the
/// wrapper lacks. A macro sees only names.
pub fn accepts(generics: &Generics, name: &Ident, std: &TokenStream) -> bool {
    let inline = generics.type_params().filter(|p| p.ident == *name).flat_map(|p| &p.bounds);
    let clauses = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let later = clauses.filter_map(|predicate| match predicate {
        WherePredicate::Type(p) if last_name(&p.bounded_ty) == Some(name) => Some(&p.bounds),
        _ => None,
    });
    let traits = inline.chain(later.flatten()).filter_map(|bound| match bound {
        TypeParamBound::Trait(bound) => Some(&bound.path),
        _ => None,
    });
    let mut others = traits.filter(|path| !is_passed_on(path, name)).peekable();
    others.peek().is_some() && others.all(|path| is_ours(path, std))
}

fn is_among(path: &Path, names: &str) -> bool {
    path.segments.last().is_some_and(|last| names.split(' ').any(|name| last.ident == name))
}

/// `Float` and `cuda_std::number::Float` are, and `num_traits::Float` is not.
fn is_ours(path: &Path, std: &TokenStream) -> bool {
    let (std, root) = (std.to_string(), &path.segments[0].ident);
    let homes = [std.trim_start_matches([':', ' ']), "cuprum", "number", "crate", "self", "super"];
    is_among(path, OURS) && (path.segments.len() == 1 || homes.iter().any(|home| root == home))
}

/// `Mul<Output = T>` is, and `Mul<f32>` is not.
fn is_passed_on(path: &Path, name: &Ident) -> bool {
    let is_itself = |argument: &GenericArgument| match argument {
        GenericArgument::Type(ty) | GenericArgument::AssocType(syn::AssocType { ty, .. }) => {
            last_name(ty) == Some(name)
        }
        _ => false,
    };
    is_among(path, PASSED_ON)
        && path.segments.iter().all(|segment| match &segment.arguments {
            PathArguments::AngleBracketed(list) => list.args.iter().all(is_itself),
            arguments => arguments.is_none(),
        })
}

#[cfg(test)]
mod tests {
    use quote::{format_ident, quote};

    fn accepts(bounds: &str) -> bool {
        let function: syn::ItemFn =
            syn::parse_str(&format!("fn f<T>() where T: {bounds} {{}}")).unwrap();
        super::accepts(&function.sig.generics, &format_ident!("T"), &quote!(::cuda_std))
    }

    #[test]
    fn standard_traits_keep_the_wrapper() {
        for bounds in [
            "Number",
            "cuda_std::number::Float + core::fmt::Debug",
            "Number + Neg<Output = T> + 'static",
        ] {
            assert!(accepts(bounds), "{bounds}");
        }
    }

    #[test]
    fn foreign_traits_get_the_plain_type() {
        for bounds in ["Copy", "Number + Mine", "num_traits::Float", "Float + Mul<f32>"] {
            assert!(!accepts(bounds), "{bounds}");
        }
    }
}

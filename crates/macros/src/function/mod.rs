//! What the kernel macros share: an annotated function, and the instances of a generic one.

mod body;
mod entries;
mod marker;
mod options;
mod reexport;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::{Error, FnArg, GenericParam, ItemFn, PatType, Result, Type};

pub use self::body::with_lifetimes;
use crate::{hash, portable};

/// An annotated function.
pub struct Function {
    pub item: ItemFn,
    /// The path of `cuprum-std`.
    pub std: TokenStream,
    /// Each type parameter, with the types to compile for.
    lists: Vec<(Ident, Vec<Type>)>,
    options: Vec<(Ident, TokenStream)>,
    /// Tells it from another function of the same name.
    pub digest: u32,
    /// Whether its name, as a type, must stay inside its module.
    clashes: bool,
}

/// One choice of a function's type parameters.
pub struct Instance {
    /// The function's name and the types, fit for a PTX symbol.
    pub symbol: String,
    /// The types as the host names them.
    pub types: Vec<Type>,
    /// The types that the body is compiled with.
    pub body_types: Vec<TokenStream>,
}

impl Function {
    pub fn parse(options: TokenStream, item: TokenStream, known: &[&str]) -> Result<Self> {
        let item: ItemFn = syn::parse2(item)?;
        // Attributes are left out, as `cfg_attr` may have changed them for the target.
        let ItemFn { sig, block, .. } = &item;
        let digest = hash::of_tokens(quote!(#options #sig #block));
        let (std, clashes) = (crate::std_path(), reexport::clashes_with_its_module(&item));
        let mut function =
            Self { item, std, lists: Vec::new(), options: Vec::new(), digest, clashes };
        function.check_signature()?;
        (|input: ParseStream| function.parse_options(input, known)).parse2(options)?;

        let position =
            |name: &Ident| function.item.sig.generics.type_params().position(|p| p.ident == *name);
        let mut lists = function.lists.clone();
        lists.sort_by_key(|(name, _)| position(name));
        for parameter in function.item.sig.generics.type_params() {
            let name = &parameter.ident;
            if !lists.iter().any(|(listed, _)| listed == name) {
                let message = format!(
                    "list the types of `{name}` in the attribute, as in `{name} = [f32, i32]`"
                );
                return Err(Error::new_spanned(name, message));
            }
        }
        Ok(Self { lists, ..function })
    }

    fn check_signature(&self) -> Result<()> {
        let signature = &self.item.sig;
        let refuse = |part: &dyn ToTokens, what| {
            Err(Error::new_spanned(part, format!("a kernel cannot {what}")))
        };
        let not_a_type =
            signature.generics.params.iter().find(|p| !matches!(p, GenericParam::Type(_)));
        if let Some(token) = &signature.asyncness {
            refuse(token, "be async")
        } else if let Some(receiver) = signature.receiver() {
            refuse(receiver, "be a method")
        } else if let Some(parameter) = not_a_type {
            refuse(
                parameter,
                "have lifetime or const parameters; write `'_` for a lifetime, and let a type parameter carry constants",
            )
        } else {
            self.parameters().try_for_each(|parameter| match unwrapped(&parameter.ty) {
                Type::Reference(reference) if reference.mutability.is_some() => refuse(
                    reference,
                    "take `&mut`, which all its threads would hold at once; take `*mut T` or return the value",
                ),
                Type::Reference(reference) if reference.lifetime.is_some() => {
                    refuse(reference, "name the lifetime of a reference, which ends with the launch")
                }
                Type::ImplTrait(opaque) => refuse(opaque, "take `impl Trait`; name the type parameter and list its types"),
                _ => Ok(()),
            })
        }
    }

    pub fn name(&self) -> &Ident {
        &self.item.sig.ident
    }

    pub fn option(&self, name: &str) -> Option<&TokenStream> {
        self.options.iter().find(|option| option.0 == name).map(|option| &option.1)
    }

    pub fn parameters(&self) -> impl Iterator<Item = &PatType> {
        self.item.sig.inputs.iter().filter_map(|input| match input {
            FnArg::Typed(parameter) => Some(parameter),
            FnArg::Receiver(_) => None,
        })
    }

    /// Every combination of the listed types.
    pub fn instances(&self) -> Vec<Instance> {
        let std = &self.std;
        let symbol = syn::ext::IdentExt::unraw(self.name()).to_string();
        // Two built-in functions may have one name, for their errors, but not one symbol.
        let symbol = self.option("_prefix").map_or(symbol.clone(), |it| format!("{it}_{symbol}"));
        let mut instances = vec![Instance { symbol, types: Vec::new(), body_types: Vec::new() }];
        for (name, types) in &self.lists {
            let portable = portable::accepts(&self.item.sig.generics, name, std);
            let extend = |base: &Instance, next: &Type| {
                let body =
                    if portable { quote!(#std::number::Portable<#next>) } else { quote!(#next) };
                Instance {
                    symbol: format!("{}_{}", base.symbol, symbol_of(next)),
                    types: [&base.types[..], std::slice::from_ref(next)].concat(),
                    body_types: [&base.body_types[..], &[body]].concat(),
                }
            };
            instances = instances
                .iter()
                .flat_map(|base| types.iter().map(|next| extend(base, next)))
                .collect();
        }
        instances
    }

    pub fn return_type(&self) -> Result<&Type> {
        match &self.item.sig.output {
            syn::ReturnType::Type(_, output) => Ok(output),
            syn::ReturnType::Default => {
                Err(Error::new_spanned(&self.item.sig, "this function must return its result"))
            }
        }
    }
}

/// A type without the invisible groups that `macro_rules!` leaves around it.
pub fn unwrapped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => unwrapped(&group.elem),
        Type::Paren(paren) => unwrapped(&paren.elem),
        other => other,
    }
}

/// Makes errors in `tokens` point at `place`.
pub fn located_at(tokens: TokenStream, place: Span) -> TokenStream {
    let each = tokens.into_iter().map(|mut token| {
        token.set_span(token.span().located_at(place));
        token
    });
    each.collect()
}

pub fn last_name(ty: &Type) -> Option<&Ident> {
    match unwrapped(ty) {
        Type::Path(path) => path.path.segments.last().map(|last| &last.ident),
        _ => None,
    }
}

fn symbol_of(ty: &Type) -> String {
    let text = match unwrapped(ty) {
        Type::Path(path) => path.path.segments.last().to_token_stream().to_string(),
        other => other.to_token_stream().to_string(),
    };
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}

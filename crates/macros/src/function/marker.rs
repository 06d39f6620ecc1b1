//! The items that take a function's place.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::{FnArg, ItemFn, PatType};

use super::Function;

impl Function {
    /// The items that stand in for the function. Its name becomes a function that returns a marker
    /// of the same name: unlike a unit struct, a function does not stop variables having that name.
    pub fn declare(&self) -> TokenStream {
        let ItemFn { attrs, vis, sig, block } = &self.item;
        let name = self.name();
        let (docs, others): (Vec<_>, Vec<_>) =
            attrs.iter().partition(|attr| attr.path().is_ident("doc"));
        let inline = (!others.iter().any(|attr| attr.path().is_ident("inline")))
            .then(|| quote!(#[inline(always)]));
        let call = syn::Signature { ident: Ident::new("call", name.span()), ..sig.clone() };
        let marker = if self.clashes {
            self.private_marker(&call)
        } else {
            quote!(#[doc(hidden)] #[allow(non_camel_case_types)] #vis struct #name {})
        };
        quote! {
            #marker

            #(#docs)*
            #[allow(dead_code)]
            #vis fn #name() -> #name {
                #name {}
            }

            impl #name {
                #(#docs)*
                #(#others)*
                #inline
                #[allow(clippy::missing_safety_doc, const_item_mutation)]
                #vis #call #block
            }
        }
    }

    /// The marker under a private name. Elsewhere that name is the module's, so the module gets a
    /// `call` too.
    fn private_marker(&self, call: &syn::Signature) -> TokenStream {
        let (name, vis, callee) = (self.name(), &self.item.vis, self.callee());
        let names: Vec<_> = (0..call.inputs.len()).map(|i| format_ident!("__input{i}")).collect();
        let inputs = names
            .iter()
            .zip(self.parameters())
            .map(|(name, PatType { ty, .. })| -> FnArg { syn::parse_quote!(#name: #ty) });
        let (call, unsafety) =
            (syn::Signature { inputs: inputs.collect(), ..call.clone() }, call.unsafety);
        quote! {
            #[doc(hidden)]
            pub mod __marker {
                #[allow(non_camel_case_types)]
                pub struct #name {}
            }

            #[allow(non_camel_case_types)]
            type #name = __marker::#name;

            #[doc(hidden)]
            #[inline(always)]
            #[allow(dead_code, clippy::all)]
            #vis #call {
                #unsafety { #callee(#(#names),*) }
            }
        }
    }
}

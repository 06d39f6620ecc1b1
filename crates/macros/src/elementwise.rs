//! `#[elementwise]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Result;

use crate::function::{Function, Instance};

pub fn expand(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let function = Function::parse(options, item, &["_emulate", "_others", "_prefix"])?;
    let (inputs, names) = function.element_inputs()?;
    let (name, std, output) = (function.name(), &function.std, function.return_type()?);
    let private = quote!(#std::__private);

    let instances = function.instances();
    let statics: Vec<_> = (0..instances.len()).map(|i| format_ident!("__KERNEL{i}")).collect();
    let each = instances.iter().zip(&statics).map(|(Instance { symbol, types, body_types }, kernel)| {
        let (body, host) = (quote!(__Body<#(#body_types),*>), quote!(__Body<#(#types),*>));
        let (gpu, entry) = function.loop_entry(&format!("map_{symbol}"), body.clone(), "Map");
        let (piece_gpu, piece) = function.piece_entry("map", symbol, &body, "Map");
        quote! {
            #gpu
            #piece_gpu
            #[cfg(not(target_arch = "nvptx64"))]
            static #kernel: #private::MapKernel = #private::MapKernel::new::<#body>(::core::stringify!(#name), #entry, #piece, __OTHERS);
            #[cfg(not(target_arch = "nvptx64"))]
            unsafe impl #private::Elementwise<<#host as __Call>::In, <#host as #private::Map>::Out> for #name {
                fn kernel() -> &'static #private::MapKernel {
                    &#kernel
                }
            }
        }
    });

    let (declaration, body, callee) =
        (function.declare(), function.element_body(), function.callee());
    let impl_map = function.element_impl(quote!(#private::Map));
    let others = function.others(quote!(MapKernel));
    Ok(quote! {
        #declaration
        #[allow(dead_code)]
        const _: () = {
            #body
            #impl_map {
                type In = #inputs;
                type Out = #output;
                #[inline(always)]
                fn apply((#(#names,)*): Self::In) -> Self::Out {
                    #callee(#(#names),*)
                }
            }
            #others
            #(#each)*
            #[cfg(not(target_arch = "nvptx64"))]
            impl #name {
                #[doc(hidden)]
                pub const INSTANCES: &[&#private::MapKernel] = &[#(&#statics),*];
            }
        };
    })
}

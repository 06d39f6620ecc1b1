//! `#[reduction]`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::spanned::Spanned;
use syn::{Error, Result};

use crate::function::{Function, Instance, located_at};

pub fn expand(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let known = ["identity", "reduce", "finish", "output", "_emulate", "_others", "_prefix"];
    let function = Function::parse(options, item, &known)?;
    let (name, std) = (function.name(), &function.std);
    let private = quote!(#std::__private);

    // For each instance, since a generic accumulator's bounds need not say that it is `Send`.
    let place = function.item.sig.output.span();
    let check = |body: &TokenStream| {
        let check = quote!(const _: () = #private::assert_accumulator::<<#body as #private::Reduce>::Acc>(););
        located_at(check, place)
    };

    let instances = function.instances();
    let statics: Vec<_> = (0..instances.len()).map(|i| format_ident!("__KERNEL{i}")).collect();
    let each = instances.iter().zip(&statics).map(|(Instance { symbol, types, body_types }, kernel)| {
        let (body, host) = (quote!(__Body<#(#body_types),*>), quote!(__Body<#(#types),*>));
        let pass = |prefix: &str, body: TokenStream| {
            function.loop_entry(&format!("{prefix}_{symbol}"), body, "Reduce")
        };
        let (first_gpu, first) = pass("reduce", body.clone());
        let (combine_gpu, combine) = pass("combine", quote!(#private::Combine<#body>));
        let (pieces_gpu, pieces): (Vec<_>, Vec<_>) = ["identity", "absorb", "merge", "finish"]
            .into_iter()
            .map(|role| function.piece_entry(role, symbol, &body, "Reduce"))
            .unzip();
        let check = check(&host);
        quote! {
            #check
            #(#pieces_gpu)*
            #first_gpu
            #combine_gpu
            #[cfg(not(target_arch = "nvptx64"))]
            static #kernel: #private::ReduceKernel =
                #private::ReduceKernel::new::<#body>(::core::stringify!(#name), #first, #combine, [#(#pieces),*], __OTHERS);
            #[cfg(not(target_arch = "nvptx64"))]
            unsafe impl #private::Reduction<<#host as __Call>::In, <#host as #private::Reduce>::Out> for #name {
                fn kernel() -> &'static #private::ReduceKernel {
                    &#kernel
                }
            }
        }
    });

    let (declaration, steps) = (function.declare(), steps(&function)?);
    let others = function.others(quote!(ReduceKernel));
    Ok(quote! {
        #declaration
        #[allow(dead_code)]
        const _: () = {
            #steps
            #others
            #(#each)*
            #[cfg(not(target_arch = "nvptx64"))]
            impl #name {
                #[doc(hidden)]
                pub const INSTANCES: &[&#private::ReduceKernel] = &[#(&#statics),*];
            }
        };
    })
}

/// The `impl Reduce` that the function and the options spell out.
fn steps(function: &Function) -> Result<TokenStream> {
    let required = |name: &str, example: &str| {
        let message = format!("#[reduction] needs `{name}`, as in `{name} = {example}`");
        function.option(name).ok_or_else(|| Error::new(Span::call_site(), message))
    };
    let (identity, reduce) = (required("identity", "0.0")?, required("reduce", "|a, b| a + b")?);
    let (inputs, names) = function.element_inputs()?;
    let accumulator = function.return_type()?;
    let output = function.option("output").cloned().unwrap_or(quote!(#accumulator));
    let counts = |finish: &TokenStream| {
        syn::parse2::<syn::ExprClosure>(finish.clone()).is_ok_and(|f| f.inputs.len() == 2)
    };
    // The function pointers only give the closures their types; LLVM inlines through them.
    let finish = match function.option("finish") {
        Some(finish) if counts(finish) => quote!({
            let __finish: fn(Self::Acc, usize) -> Self::Out = #finish;
            __finish(__total, __count)
        }),
        Some(finish) => quote!({
            let __finish: fn(Self::Acc) -> Self::Out = #finish;
            __finish(__total)
        }),
        None => quote!(__total),
    };

    let (std, body, callee) = (&function.std, function.element_body(), function.callee());
    let impl_reduce = function.element_impl(quote!(#std::__private::Reduce));
    Ok(quote! {
        #body
        #impl_reduce {
            type In = #inputs;
            type Acc = #accumulator;
            type Out = #output;
            #[inline(always)]
            fn identity() -> Self::Acc {
                #identity
            }
            #[inline(always)]
            fn map((#(#names,)*): Self::In) -> Self::Acc {
                #callee(#(#names),*)
            }
            #[inline(always)]
            fn reduce(__a: Self::Acc, __b: Self::Acc) -> Self::Acc {
                let __reduce: fn(Self::Acc, Self::Acc) -> Self::Acc = #reduce;
                __reduce(__a, __b)
            }
            #[inline(always)]
            fn finish(__total: Self::Acc, __count: usize) -> Self::Out {
                #finish
            }
        }
    })
}

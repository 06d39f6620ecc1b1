//! A function's PTX entries, and the descriptors by which the host finds them.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::Function;

impl Function {
    /// The constant `__OTHERS`, for descriptors of type `kernel`: how a built-in function serves the
    /// types that it does not list.
    pub fn others(&self, kernel: TokenStream) -> TokenStream {
        let std = &self.std;
        let list = self.option("_others").map_or(quote!(&[]), |list| {
            quote!({
                use #std::__private::Others::*;
                &#list
            })
        });
        quote! {
            #[cfg(not(target_arch = "nvptx64"))]
            const __OTHERS: &[#std::__private::Others<#std::__private::#kernel>] = #list;
        }
    }

    /// The descriptor of one PTX entry.
    pub fn entry(
        &self,
        symbol: &str,
        digest: TokenStream,
        bounds: TokenStream,
        thread: TokenStream,
    ) -> TokenStream {
        let std = &self.std;
        let archive = match std::env::var_os("CUPRUM_KERNEL_ARCHIVE") {
            Some(_) => quote!(Some(::core::include_bytes!(::core::env!("CUPRUM_KERNEL_ARCHIVE")))),
            None => quote!(None),
        };
        quote!(#std::__private::Entry::new(::core::env!("CARGO_PKG_NAME"), #symbol, #digest, #archive, #bounds, #thread))
    }

    /// The PTX entry and the descriptor of a loop around `body`, whose trait `behaviour` is `Map` or
    /// `Reduce`.
    pub fn loop_entry(
        &self,
        symbol: &str,
        body: TokenStream,
        behaviour: &str,
    ) -> (TokenStream, TokenStream) {
        let (std, source) = (&self.std, self.digest);
        let private = quote!(#std::__private);
        let shape = format_ident!("{behaviour}Shape");
        let engine = format_ident!("{}_thread", behaviour.to_lowercase());
        let behaviour = format_ident!("{behaviour}");
        let operands = quote!(<#body as #private::#behaviour>::OPERANDS);
        let digest = quote!(#source ^ <#body as #private::#behaviour>::TYPES);
        let params = quote!(#private::Params<#private::#shape, { #operands }>);
        let run = quote!(#private::#engine::<#body, { #operands }>);
        let gpu = quote! {
            #[cfg(target_arch = "nvptx64")]
            const _: () = {
                #[unsafe(export_name = #symbol)]
                unsafe extern "ptx-kernel" fn entry(_: #params) {
                    #private::mark_entry!(#private::THREADS, 0, 0, 0, #digest);
                    unsafe { #run(#private::Constant::<#params>::first_parameter()) }
                }
            };
        };
        // For Cuprum's own tests: the CPU device then runs the GPU's loop, thread by thread.
        let thread = match self.option("_emulate") {
            Some(_) => {
                quote!(Some(|params| unsafe { #run(#private::Constant::new(&*(*params).cast::<#params>())) }))
            }
            None => quote!(None),
        };
        (gpu, self.entry(symbol, digest, quote!(#private::Entry::LOOP_BOUNDS), thread))
    }

    /// The PTX entry and the descriptor of the piece that does `role` for `body`.
    pub fn piece_entry(
        &self,
        role: &str,
        symbol: &str,
        body: &TokenStream,
        behaviour: &str,
    ) -> (TokenStream, TokenStream) {
        let (std, source, symbol) = (&self.std, self.digest, format!("__piece_{role}_{symbol}"));
        let (role, behaviour) = (format_ident!("{role}"), format_ident!("{behaviour}"));
        let private = quote!(#std::__private);
        let digest = quote!(#source ^ <#body as #private::#behaviour>::TYPES);
        let gpu = quote! {
            #[cfg(target_arch = "nvptx64")]
            const _: () = {
                #[unsafe(export_name = #symbol)]
                unsafe extern "ptx-kernel" fn entry() {
                    #private::mark_entry!(0, 0, 0, 0, #digest);
                    unsafe { #private::piece::#role::<#body>() }
                }
            };
        };
        (gpu, self.entry(&symbol, digest, quote!(#private::Entry::LOOP_BOUNDS), quote!(None)))
    }
}

//! `#[kernel]`.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, FnArg, PatType, Result, Type};

use crate::address_space;
use crate::function::{Function, Instance, unwrapped};

/// The options. Clusters are for the built-in kernels alone, as are the instructions that use them.
const BOUNDS: [&str; 4] = ["max_threads", "min_blocks", "_cluster", "arch"];

/// A parameter of the PTX entry. As in Rust-CUDA, a slice takes two: a pointer and a length.
struct Slot {
    ty: TokenStream,
    in_place: bool,
}

/// How a function's parameters cross from the host.
#[derive(Default)]
struct Abi {
    slots: Vec<Slot>,
    /// For each parameter: how the host's signature spells it...
    host: Vec<TokenStream>,
    /// ...how it is rebuilt from the slots...
    arguments: Vec<TokenStream>,
    /// ...and whether it is a slice.
    slices: Vec<bool>,
    /// What each parameter's type must satisfy, spanned so that an error points at it.
    checks: Vec<TokenStream>,
}

fn slot_name(i: usize) -> Ident {
    format_ident!("__slot{i}")
}

fn slot_type(i: usize) -> Ident {
    format_ident!("Slot{i}")
}

impl Abi {
    fn add(&mut self, parameter: &mut PatType, private: &TokenStream) -> Result<()> {
        let in_place =
            parameter.attrs.extract_if(.., |attr| attr.path().is_ident("grid_constant")).count()
                > 0;
        let (first, second) = (slot_name(self.slots.len()), slot_name(self.slots.len() + 1));
        let check = |name: &str, ty: &Type| {
            let name = Ident::new(name, ty.span());
            quote_spanned!(ty.span()=> const _: () = #private::#name::<#ty>();)
        };
        let (types, host, argument) = match unwrapped(&parameter.ty) {
            Type::Reference(syn::TypeReference { elem, .. }) => match unwrapped(elem) {
                value if in_place => {
                    self.checks.push(check("assert_by_value", value));
                    (vec![quote!(#value)], quote!(#value), quote!(#first))
                }
                Type::Slice(syn::TypeSlice { elem, .. }) => (
                    vec![quote!(*const #elem), quote!(usize)],
                    quote!(#private::Reads<#elem>),
                    quote!(::core::slice::from_raw_parts(#first, #second)),
                ),
                one => {
                    self.checks.push(check("assert_sized", one));
                    (vec![quote!(*const #one)], quote!(#private::Reads<#one>), quote!(&*#first))
                }
            },
            other if in_place => {
                return Err(Error::new_spanned(other, "a #[grid_constant] parameter is a `&T`"));
            }
            pointer @ Type::Ptr(syn::TypePtr { mutability, elem, .. }) => {
                self.checks.push(check("assert_sized", elem));
                let role = if mutability.is_some() { quote!(Writes) } else { quote!(Reads) };
                (vec![quote!(#pointer)], quote!(#private::#role<#elem>), quote!(#first))
            }
            value => {
                self.checks.push(check("assert_by_value", value));
                (vec![quote!(#value)], quote!(#value), quote!(#first))
            }
        };
        self.slices.push(types.len() == 2);
        self.slots.extend(types.into_iter().map(|ty| Slot { ty, in_place }));
        self.host.push(host);
        self.arguments.push(argument);
        Ok(())
    }
}

pub fn expand(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let mut function = Function::parse(options, item, &BOUNDS)?;
    if let syn::ReturnType::Type(_, output) = &function.item.sig.output {
        return Err(Error::new_spanned(
            output,
            "a kernel returns nothing; write results through a `*mut T`",
        ));
    }
    let std = function.std.clone();
    let private = quote!(#std::__private);
    let mut abi = Abi::default();
    for input in &mut function.item.sig.inputs {
        if let FnArg::Typed(parameter) = input {
            abi.add(parameter, &private)?;
        }
    }
    address_space::make_places(&mut function.item.block)?;

    let instances = function.instances();
    let each = instances.iter().map(|instance| entry(&function, &abi, instance));
    let (declaration, signature) = (function.declare(), signature(&function, &abi));
    Ok(quote! {
        #declaration
        #[allow(dead_code, unused_unsafe, improper_ctypes_definitions, clippy::too_many_arguments)]
        const _: () = {
            #signature
            #(#each)*
        };
    })
}

/// A trait that gives each instance its parameters' types, its bounds, and a way to be called.
fn signature(function: &Function, abi: &Abi) -> TokenStream {
    let Abi { slots, host, arguments, checks, .. } = abi;
    let std = &function.std;
    let names: Vec<_> = (0..slots.len()).map(slot_type).collect();
    let types = slots.iter().map(|slot| &slot.ty);
    let parameters = slots.iter().enumerate().map(|(i, slot)| {
        let (name, ty, borrow) = (slot_name(i), slot_type(i), slot.in_place.then(|| quote!(&)));
        quote!(#name: #borrow Self::#ty)
    });
    let call = quote!(unsafe fn call(#(#parameters),*));
    let bounds = BOUNDS.map(|name| {
        let (field, value) = (
            format_ident!("{}", name.trim_start_matches('_')),
            function.option(name).cloned().unwrap_or(quote!(0)),
        );
        quote!(#field: #value)
    });
    // A generic kernel's types are checked at its launch instead.
    let generic = function.item.sig.generics.type_params().next().is_some();
    let checks = checks.iter().filter(|_| !generic);
    let (body_struct, head, callee) =
        (function.body_struct(), function.body_impl(quote!(__Signature)), function.callee());
    quote! {
        #(#checks)*
        #body_struct
        trait __Signature {
            #(type #names;)*
            #[cfg(not(target_arch = "nvptx64"))]
            type Host;
            const BOUNDS: #std::__private::Bounds;
            #call;
        }
        #head {
            #(type #names = #types;)*
            #[cfg(not(target_arch = "nvptx64"))]
            type Host = (#(#host,)*);
            const BOUNDS: #std::__private::Bounds = #std::__private::Bounds { #(#bounds),* };
            #[inline(always)]
            #call {
                unsafe { #callee(#(#arguments),*) }
            }
        }
    }
}

/// One instance's PTX entry, and its descriptor with the same entry for the CPU.
fn entry(
    function: &Function,
    abi: &Abi,
    Instance { symbol, types, body_types }: &Instance,
) -> TokenStream {
    let (name, std, slices) = (function.name(), &function.std, &abi.slices);
    let (private, digest) = (quote!(#std::__private), function.digest);
    let body = quote!(<__Body<#(#body_types),*> as __Signature>);
    let (mut parameters, mut gpu_arguments, mut cpu_arguments) =
        (Vec::new(), Vec::new(), Vec::new());
    for (i, slot) in abi.slots.iter().enumerate() {
        let (name, ty) = (slot_name(i), slot_type(i));
        let place = quote!(*(*__slots.add(#i)).cast::<#body::#ty>());
        parameters.push(quote!(#name: #body::#ty));
        if slot.in_place {
            gpu_arguments.push(quote!(#private::grid_constant::<#body::#ty, #i>()));
            cpu_arguments.push(quote!(&#place));
        } else {
            gpu_arguments.push(quote!(#name));
            cpu_arguments.push(quote!((&raw const #place).read()));
        }
    }
    let thread = quote!(Some(|__slots| unsafe { #body::call(#(#cpu_arguments),*) }));
    let entry = function.entry(symbol, quote!(#digest), quote!(#body::BOUNDS), thread);
    quote! {
        #[cfg(target_arch = "nvptx64")]
        const _: () = {
            #[unsafe(export_name = #symbol)]
            unsafe extern "ptx-kernel" fn __entry(#(#parameters),*) {
                const __B: #private::Bounds = #body::BOUNDS;
                #private::mark_entry!(__B.max_threads, __B.min_blocks, __B.cluster, __B.arch, #digest);
                unsafe { #body::call(#(#gpu_arguments),*) }
            }
        };
        #[cfg(not(target_arch = "nvptx64"))]
        impl #private::Kernel<<__Body<#(#types),*> as __Signature>::Host, (#(#types,)*)> for #name {
            fn kernel() -> &'static #private::RawKernel {
                static __KERNEL: #private::RawKernel = #private::RawKernel { entry: #entry, slices: &[#(#slices),*] };
                &__KERNEL
            }
        }
    }
}

//! `#[kernel]`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, FnArg, PatType, Result, Type};

use crate::address_space;
use crate::function::{Function, Instance, located_at, unwrapped, with_lifetimes};

/// The options. Clusters are for the built-in kernels alone, as are the instructions that use them.
const BOUNDS: [&str; 4] = ["max_threads", "min_blocks", "_cluster", "arch"];

/// A parameter of the PTX entry. As in Rust-CUDA, a slice takes two: a pointer and a length.
struct Slot {
    ty: TokenStream,
    passing: Passing,
}

#[derive(Clone, Copy, PartialEq)]
enum Passing {
    /// A pointer to memory that is read, or the length of that.
    Read,
    /// A pointer to memory that may be written.
    Written,
    Value,
    /// A value that is read where it lies: a `#[grid_constant]`.
    InPlace,
}

/// How a function's parameters cross from the host.
#[derive(Default)]
struct Abi {
    slots: Vec<Slot>,
    /// For each parameter: how the host's signature spells it...
    host: Vec<TokenStream>,
    /// ...how it is rebuilt from the slots...
    arguments: Vec<TokenStream>,
    /// ...whether it is a slice...
    slices: Vec<bool>,
    /// ...and the type of the values that it holds or points to, and where that is written.
    values: Vec<(TokenStream, Span)>,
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
        let mut is_slice = false;
        let (value, passing, argument) = match unwrapped(&parameter.ty) {
            Type::Reference(syn::TypeReference { elem, .. }) => match unwrapped(elem) {
                value if in_place => (value, Passing::InPlace, quote!(#first)),
                Type::Slice(syn::TypeSlice { elem, .. }) => {
                    is_slice = true;
                    let slice = quote!(::core::slice::from_raw_parts(#first, #second));
                    (&**elem, Passing::Read, slice)
                }
                one => (one, Passing::Read, quote!(&*#first)),
            },
            other if in_place => {
                return Err(Error::new_spanned(other, "a #[grid_constant] parameter is a `&T`"));
            }
            Type::Ptr(syn::TypePtr { mutability, elem, .. }) => {
                let passing = if mutability.is_some() { Passing::Written } else { Passing::Read };
                (&**elem, passing, quote!(#first))
            }
            value => (value, Passing::Value, quote!(#first)),
        };
        let ty = with_lifetimes(value);
        let (slot, host) = match passing {
            Passing::Read => (quote!(*const #ty), quote!(#private::Reads<#ty>)),
            Passing::Written => (quote!(*mut #ty), quote!(#private::Writes<#ty>)),
            Passing::Value | Passing::InPlace => {
                let check = Ident::new("assert_by_value", value.span());
                self.checks.push(
                    quote_spanned!(value.span()=> const _: () = #private::#check::<#value>();),
                );
                (ty.clone(), ty.clone())
            }
        };
        self.slots.push(Slot { ty: slot, passing });
        self.slots.extend(is_slice.then(|| Slot { ty: quote!(usize), passing }));
        self.slices.push(is_slice);
        self.values.push((ty, value.span()));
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
    let Abi { slots, host, arguments, values, checks, .. } = abi;
    let std = &function.std;
    let private = quote!(#std::__private);
    let list = values.iter().fold(quote!(()), |rest, (ty, _)| quote!(#private::Types<#ty, #rest>));
    let layouts = values.iter().map(|(ty, span)| {
        let layout = quote!(#private::Fingerprint::of_layout::<#ty>());
        located_at(layout, *span)
    });
    let names: Vec<_> = (0..slots.len()).map(slot_type).collect();
    let types = slots.iter().map(|slot| &slot.ty);
    let parameters = slots.iter().enumerate().map(|(i, slot)| {
        let (name, ty, borrow) =
            (slot_name(i), slot_type(i), (slot.passing == Passing::InPlace).then(|| quote!(&)));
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
            type Values;
            const LAYOUTS: #private::Fingerprint;
            const BOUNDS: #private::Bounds;
            #call;
        }
        #head {
            #(type #names = #types;)*
            #[cfg(not(target_arch = "nvptx64"))]
            type Host = (#(#host,)*);
            type Values = #list;
            const LAYOUTS: #private::Fingerprint = #private::Fingerprint::EMPTY #(.and(#layouts))*;
            const BOUNDS: #private::Bounds = #private::Bounds { #(#bounds),* };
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
    let (private, source) = (quote!(#std::__private), function.digest);
    let body = quote!(<__Body<#(#body_types),*> as __Signature>);
    // A Rust-CUDA crate often has its types `DeviceCopy` on the host alone, or nowhere.
    let plain_digest = quote!(#source ^ #body::LAYOUTS.0);
    let digest = quote!({
        use #private::NotAllDeviceCopy as _;
        #plain_digest ^ #private::Probe::<#body::Values>::FINGERPRINT.0
    });
    let (mut parameters, mut gpu_arguments, mut cpu_arguments, mut checks) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let misaligned = format!(
        "`{name}` cannot read a #[grid_constant] that is aligned to more than 16 bytes in place; take it by value"
    );
    for (i, slot) in abi.slots.iter().enumerate() {
        let (name, ty) = (slot_name(i), slot_type(i));
        let ty = quote!(#body::#ty);
        let address = quote!((*__slots.add(#i)).cast::<#ty>());
        let value = quote! {
            <#private::Value<#ty, { #private::is_over_aligned::<#ty>() }, { #private::chunks_of::<#ty>() }>
                as #private::Parameter<#ty>>
        };
        let (declared, gpu, cpu) = match slot.passing {
            Passing::Read | Passing::Written => (ty, quote!(#name), quote!(#address.read())),
            Passing::Value => (
                quote!(#value::Declared),
                quote!(#value::unpack(#name)),
                quote!(#address.read_unaligned()),
            ),
            Passing::InPlace => {
                checks.push(quote!(
                    const _: () = ::core::assert!(!#private::is_over_aligned::<#ty>(), #misaligned);
                ));
                (
                    quote!(#value::Declared),
                    quote!(#private::grid_constant::<#ty, #i>()),
                    quote!(&*#address),
                )
            }
        };
        parameters.push(quote!(#name: #declared));
        gpu_arguments.push(gpu);
        cpu_arguments.push(cpu);
    }
    let thread = quote!(Some(|__slots| unsafe { #body::call(#(#cpu_arguments),*) }));
    let entry = function.entry(symbol, digest.clone(), quote!(#body::BOUNDS), thread);
    quote! {
        #(#checks)*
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
                static __KERNEL: #private::RawKernel = #private::RawKernel { entry: #entry.with_plain_digest(#plain_digest), slices: &[#(#slices),*] };
                &__KERNEL
            }
        }
    }
}

//! `#[rowwise]`.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, GenericArgument, Path, PathArguments, Result, Type, TypeParamBound};

use crate::function::{Function, Instance, unwrapped};

/// A parameter or the result. Only its spelling is known here, so the code that passes it names its
/// element type, and the compiler refuses a namesake of `Row` or `Values`.
struct Operand<'a> {
    role: &'static str,
    element: &'a Type,
}

impl<'a> Operand<'a> {
    fn parameter(ty: &'a Type) -> Self {
        let (role, element) = match unwrapped(ty) {
            Type::Reference(reference) => match unwrapped(&reference.elem) {
                Type::Slice(slice) => ("Slice", Some(&*slice.elem)),
                _ => ("Single", None),
            },
            Type::Path(named) => ("Row", argument_of(&named.path, "Row")),
            _ => ("Single", None),
        };
        element.map_or(Self { role: "Single", element: ty }, |element| Self { role, element })
    }

    fn result(ty: &'a Type) -> Result<Self> {
        let Type::ImplTrait(opaque) = unwrapped(ty) else {
            return Ok(match Self::parameter(ty) {
                row @ Self { role: "Row", .. } => row,
                _ => Self { role: "Single", element: ty },
            });
        };
        let element = opaque.bounds.iter().find_map(|bound| match bound {
            TypeParamBound::Trait(bound) => argument_of(&bound.path, "Values"),
            _ => None,
        });
        let refusal = "a #[rowwise] function returns `impl Values<T>` or an element";
        Ok(Self { role: "Row", element: element.ok_or_else(|| Error::new_spanned(ty, refusal))? })
    }

    /// The method of a team that reads or writes it.
    fn method(&self, prefix: &str) -> Ident {
        Ident::new(&format!("{prefix}{}", self.role.to_lowercase()), self.element.span())
    }
}

/// The `T` of a path that ends in `name<T>`.
fn argument_of<'a>(path: &'a Path, name: &str) -> Option<&'a Type> {
    let last = path.segments.last().filter(|last| last.ident == name)?;
    let PathArguments::AngleBracketed(list) = &last.arguments else { return None };
    list.args.iter().find_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    })
}

pub fn expand(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let function = Function::parse(options, item, &[])?;
    let (_, names) = function.element_inputs()?;
    let inputs: Vec<_> = function.parameters().map(|it| Operand::parameter(&it.ty)).collect();
    let output = Operand::result(function.return_type()?)?;
    if !inputs.iter().any(|input| input.role == "Row") {
        let message = "a #[rowwise] function takes at least one `Row<T>`, under that name";
        return Err(Error::new_spanned(&function.item.sig, message));
    }

    let instances = function.instances();
    let each = instances.iter().map(|instance| entries(&function, instance, inputs.len() + 1));
    let (declaration, body) = (function.declare(), body(&function, &names, &inputs, &output));
    Ok(quote! {
        #declaration
        #[allow(dead_code)]
        const _: () = {
            #body
            #(#each)*
        };
    })
}

/// `__Body`, and the `impl Function` that calls the function between its operands.
fn body(function: &Function, names: &[Ident], inputs: &[Operand], output: &Operand) -> TokenStream {
    let std = &function.std;
    let rows = quote!(#std::__private::rows);
    let operands = inputs.iter().chain([output]).map(|Operand { role, element }| {
        let role = format_ident!("{role}");
        let dtype = quote_spanned!(element.span()=> <#element as #std::number::Element>::DTYPE);
        quote!((#rows::Role::#role, #dtype))
    });
    let arguments = inputs.iter().enumerate().map(|(i, input)| {
        let (read, element) = (input.method(""), input.element);
        quote!(__team.#read::<#element>(__cursors[#i]))
    });
    let (elements, last) = (inputs.iter().map(|input| input.element), inputs.len());
    let (write, out) = (output.method("write_"), output.element);
    let (body_struct, head, callee) =
        (function.body_struct(), function.body_impl(quote!(#rows::Function)), function.callee());
    quote! {
        #body_struct
        #head {
            type In = (#(#elements,)*);
            type Out = #out;
            const OPERANDS: &[(#rows::Role, #std::number::DType)] = &[#(#operands),*];
            #[inline(always)]
            #[deny(unsafe_op_in_unsafe_fn)]
            unsafe fn run(__team: &#rows::Team, __cursors: &[#rows::Cursor]) {
                #(let #names = unsafe { #arguments };)*
                let __result = #callee(#(#names),*);
                unsafe { __team.#write::<#out>(__cursors[#last], __result) }
            }
        }
    }
}

/// One instance's PTX entries, and its descriptor.
fn entries(
    function: &Function,
    Instance { symbol, types, body_types }: &Instance,
    operands: usize,
) -> TokenStream {
    let (name, std, source) = (function.name(), &function.std, function.digest);
    let private = quote!(#std::__private);
    let (body, host) = (quote!(__Body<#(#body_types),*>), quote!(__Body<#(#types),*>));
    let (rows, job) = (quote!(#private::rows), quote!(#private::rows::Job<#operands>));
    let digest = quote!(#source ^ <#body as #rows::Function>::TYPES);
    let each = ["Short", "Medium", "Long"].map(|plan| {
        // The builder knows these entries by their prefix.
        let symbol = format!("__rowwise_{}_{symbol}", plan.to_lowercase());
        let plan = format_ident!("{plan}");
        let gpu = quote! {
            #[cfg(target_arch = "nvptx64")]
            const _: () = {
                #[unsafe(export_name = #symbol)]
                unsafe extern "ptx-kernel" fn __entry(__job: #job) {
                    #private::mark_entry!(#rows::BOUNDS.max_threads, 0, 0, 0, #digest);
                    unsafe { #rows::run::<#body, #operands, { #rows::Plan::#plan as u8 }>(&__job) }
                }
            };
        };
        (gpu, function.entry(&symbol, digest.clone(), quote!(#rows::BOUNDS), quote!(None)))
    });
    let (gpu, entries): (Vec<_>, Vec<_>) = each.into_iter().unzip();
    let thread = quote!(Some(|__slots| unsafe { #rows::run::<#body, #operands>(&*(*__slots).cast::<#job>()) }));
    let cpu = function.entry(&name.to_string(), digest, quote!(#rows::BOUNDS), thread);
    quote! {
        #(#gpu)*
        #[cfg(not(target_arch = "nvptx64"))]
        unsafe impl #std::Rowwise<<#host as #rows::Function>::In, <#host as #rows::Function>::Out> for #name {
            fn kernel() -> &'static #rows::Kernel {
                static __KERNEL: #rows::Kernel = #rows::Kernel {
                    cpu: #cpu,
                    gpu: [#(#entries),*],
                    operands: <#body as #rows::Function>::OPERANDS,
                };
                &__KERNEL
            }
        }
    }
}

//! `__Body`, the type through which generic loops call a function.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::spanned::Spanned;
use syn::{Error, PatType, Result, Type};

use super::{Function, last_name, unwrapped};

impl Function {
    /// A type `__Body<…>` with the function's type parameters, and the head of an `impl` of
    /// `behaviour` for it.
    pub fn body_impl(&self, behaviour: TokenStream) -> TokenStream {
        self.impl_head(&self.item.sig.generics, behaviour)
    }

    /// [`Self::body_impl`] for a function of elements. What a slice of a generic type needs is
    /// checked for each instance.
    pub fn element_impl(&self, behaviour: TokenStream) -> TokenStream {
        let (std, mut generics) = (&self.std, self.item.sig.generics.clone());
        for parameter in self.parameters().filter(|_| !self.lists.is_empty()) {
            if let Some(element) = slice_element(&parameter.ty) {
                let element = with_lifetimes(element);
                let bound = syn::parse_quote!(#element: #std::DeviceCopy + ::core::marker::Sync);
                generics.make_where_clause().predicates.push(bound);
            }
        }
        self.impl_head(&generics, behaviour)
    }

    fn impl_head(&self, generics: &syn::Generics, behaviour: TokenStream) -> TokenStream {
        let names = self.lists.iter().map(|(name, _)| name);
        let (generics, _, clause) = generics.split_for_impl();
        quote!(impl #generics #behaviour for __Body<#(#names),*> #clause)
    }

    pub fn body_struct(&self) -> TokenStream {
        let names: Vec<_> = self.lists.iter().map(|(name, _)| name).collect();
        // The trait is local, or rustc could not tell that two instances' impls do not overlap.
        quote! {
            struct __Body<#(#names),*>(::core::marker::PhantomData<(#(#names,)*)>);
            trait __Elided {
                type Static: ?::core::marker::Sized;
            }
            impl<__T: ?::core::marker::Sized> __Elided for fn(&'static ()) -> ::core::marker::PhantomData<__T> {
                type Static = __T;
            }
        }
    }

    /// The function itself, inside an `impl` from [`Self::body_impl`].
    pub fn callee(&self) -> TokenStream {
        let (name, types) = (self.name(), self.lists.iter().map(|(name, _)| name));
        quote!(#name::call::<#(#types),*>)
    }

    /// For a function of elements: the tuple of its parameters' types, and names to bind them to.
    pub fn element_inputs(&self) -> Result<(TokenStream, Vec<Ident>)> {
        if let Some(token) = &self.item.sig.unsafety {
            return Err(Error::new_spanned(
                token,
                "this function is called from safe code, so it cannot be unsafe",
            ));
        }
        if let Some(ninth) = self.parameters().nth(8) {
            return Err(Error::new_spanned(ninth, "this function can take up to eight parameters"));
        }
        let spelled = |parameter: &PatType| match unwrapped(&parameter.ty) {
            Type::Reference(syn::TypeReference { elem, .. }) => {
                let target = with_lifetimes(elem);
                quote!(&'static #target)
            }
            other => quote!(#other),
        };
        let all = self.parameters().map(spelled);
        let names = (0..self.parameters().count()).map(|i| format_ident!("__input{i}")).collect();
        Ok((quote!((#(#all,)*)), names))
    }

    /// For a function of elements: `__Body`, and its `__Call::In`, the tuple that the caller supplies.
    pub fn element_body(&self) -> TokenStream {
        let std = &self.std;
        // The caller passes an array for a slice as for an element, so both count as the element.
        let element =
            |PatType { ty, .. }: &PatType| with_lifetimes(slice_element(ty).unwrap_or(ty));
        let supplied = self.parameters().filter(|parameter| !is_index(parameter)).map(element);
        // For another type named `Index` the loop would expect an array, and the caller pass none.
        let check = |PatType { ty, .. }: &PatType| {
            let assert = Ident::new("assert_index", ty.span());
            quote!(#std::__private::#assert::<#ty>();)
        };
        let checks = self.parameters().filter(|parameter| is_index(parameter)).map(check);
        let (body_struct, impl_call) = (self.body_struct(), self.body_impl(quote!(__Call)));
        quote! {
            #body_struct
            trait __Call {
                type In;
                const CHECKS: ();
            }
            #impl_call {
                type In = (#(#supplied,)*);
                const CHECKS: () = { #(#checks)* };
            }
        }
    }
}

/// `ty` with `'static` for the lifetimes that it leaves out, for use beside [`Function::body_struct`].
/// A macro cannot see those, and a return type is where Rust fills them in.
pub fn with_lifetimes(ty: &Type) -> TokenStream {
    quote!(<fn(&'static ()) -> ::core::marker::PhantomData<#ty> as __Elided>::Static)
}

/// The `T` of a `&[T]`.
fn slice_element(ty: &Type) -> Option<&Type> {
    let Type::Reference(reference) = unwrapped(ty) else { return None };
    if let Type::Slice(slice) = unwrapped(&reference.elem) { Some(&slice.elem) } else { None }
}

fn is_index(parameter: &PatType) -> bool {
    last_name(&parameter.ty).is_some_and(|name| name == "Index")
}

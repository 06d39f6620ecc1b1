//! `#[derive(DeviceCopy)]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Data, DeriveInput, Error, Field, Result, parse_quote};

/// The representations that fix a layout. rustc allows the integers only on an enum.
const FIXED: &str = "C transparent u8 i8 u16 i16 u32 i32 u64 i64 u128 i128 usize isize";

pub fn expand(item: TokenStream) -> Result<TokenStream> {
    let DeriveInput { attrs, ident, mut generics, data, .. } = syn::parse2(item)?;
    let reprs = attrs.iter().filter(|attr| attr.path().is_ident("repr"));
    let words: TokenStream = reprs
        .filter_map(|attr| attr.meta.require_list().ok())
        .map(|it| it.tokens.clone())
        .collect();
    if !words.clone().into_iter().any(|word| FIXED.split(' ').any(|it| word.to_string() == it)) {
        let or = if matches!(data, Data::Enum(_)) { " or `#[repr(u8)]`" } else { "" };
        let message =
            format!("add `#[repr(C)]`{or}, so that the host and the GPU lay this type out alike");
        return Err(Error::new_spanned(ident, message));
    }

    // All that tells it from another type of its name, but for the types of the fields.
    let mut outline = quote!(#words #ident);
    let fields: Vec<&Field> = match &data {
        Data::Struct(data) => data.fields.iter().collect(),
        Data::Union(data) => data.fields.named.iter().collect(),
        Data::Enum(data) => {
            for syn::Variant { ident, fields, discriminant, .. } in &data.variants {
                let (count, value) = (fields.len(), discriminant.as_ref().map(|it| &it.1));
                outline.extend(quote!(#ident #count #value));
            }
            data.variants.iter().flat_map(|variant| &variant.fields).collect()
        }
    };
    outline.extend(fields.iter().map(|field| field.ident.to_token_stream()));
    let (outline, std) = (crate::hash::of_tokens(outline), crate::std_path());

    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    for ty in &types {
        generics.make_where_clause().predicates.push(parse_quote!(#ty: #std::DeviceCopy));
    }
    let (parameters, arguments, clause) = generics.split_for_impl();
    let fingerprint = quote!(#std::__private::Fingerprint);
    Ok(quote! {
        unsafe impl #parameters #std::DeviceCopy for #ident #arguments #clause {
            const __FINGERPRINT: #fingerprint = #fingerprint::of_layout::<Self>()
                .and(#fingerprint(#outline))
                #(.and(<#types as #std::DeviceCopy>::__FINGERPRINT))*;
        }
    })
}

//! What the three kernel macros share: the options, the instances of a generic function, and the
//! items that take the function's place.

mod reexport;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, Expr, FnArg, GenericParam, ItemFn, PatType, Result, Token, Type};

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

    fn parse_options(&mut self, input: ParseStream, known: &[&str]) -> Result<()> {
        while !input.is_empty() {
            let name: Ident = input.parse()?;
            if self
                .options
                .iter()
                .map(|o| &o.0)
                .chain(self.lists.iter().map(|l| &l.0))
                .any(|seen| *seen == name)
            {
                return Err(Error::new_spanned(&name, format!("`{name}` is given twice")));
            }
            input.parse::<Token![=]>()?;
            if self.item.sig.generics.type_params().any(|parameter| parameter.ident == name) {
                let types = self.parse_types(input)?;
                self.lists.push((name, types));
            } else if !known.iter().any(|option| name == option) {
                let options: String = known
                    .iter()
                    .filter(|o| !o.starts_with('_'))
                    .map(|o| format!(", `{o}`"))
                    .collect();
                let message = format!(
                    "unknown option `{name}`; expected one of: a type parameter's name{options}"
                );
                return Err(Error::new_spanned(name, message));
            } else if name == "output" {
                self.options.push((name, input.parse::<Type>()?.into_token_stream()));
            } else {
                self.options.push((name, input.parse::<Expr>()?.into_token_stream()));
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(())
    }

    fn parse_types(&self, input: ParseStream) -> Result<Vec<Type>> {
        let list = Punctuated::<Type, Token![,]>::parse_terminated;
        if input.peek(syn::token::Bracket) {
            let content;
            syn::bracketed!(content in input);
            return Ok(list(&content)?.into_iter().collect());
        }
        let (name, std): (Ident, _) = (input.parse()?, &self.std);
        let (integers, floats) =
            (quote!(u8, i32, u32, i64, u64), quote!(f32, f64, #std::f16, #std::bf16));
        let types = match name.to_string().as_str() {
            "all" => quote!(#floats, #integers, bool),
            "numbers" => quote!(#floats, #integers),
            "floats" => floats,
            "integers" => integers,
            "bits" => quote!(#integers, bool),
            _ => {
                let message =
                    "expected `[f32, …]`, `all`, `numbers`, `floats`, `integers` or `bits`";
                return Err(Error::new_spanned(name, message));
            }
        };
        Ok(list.parse2(types)?.into_iter().collect())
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

/// `ty` with `'static` for the lifetimes that it leaves out, for use beside [`Function::body_struct`].
/// A macro cannot see those, and a return type is where Rust fills them in.
pub fn with_lifetimes(ty: &Type) -> TokenStream {
    quote!(<fn(&'static ()) -> ::core::marker::PhantomData<#ty> as __Elided>::Static)
}

/// Makes errors in `tokens` point at `place`.
pub fn located_at(tokens: TokenStream, place: Span) -> TokenStream {
    let each = tokens.into_iter().map(|mut token| {
        token.set_span(token.span().located_at(place));
        token
    });
    each.collect()
}

/// The `T` of a `&[T]`.
fn slice_element(ty: &Type) -> Option<&Type> {
    let Type::Reference(reference) = unwrapped(ty) else { return None };
    if let Type::Slice(slice) = unwrapped(&reference.elem) { Some(&slice.elem) } else { None }
}

fn is_index(parameter: &PatType) -> bool {
    last_name(&parameter.ty).is_some_and(|name| name == "Index")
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

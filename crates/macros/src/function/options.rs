//! Reading a macro's options, and the lists of types among them.

use proc_macro2::Ident;
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Result, Token, Type};

use super::Function;

impl Function {
    pub(super) fn parse_options(&mut self, input: ParseStream, known: &[&str]) -> Result<()> {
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
}

//! Joins pieces that were compiled from Rust into the PTX of a fused kernel.
//!
//! All arithmetic on elements is in the pieces, which are pasted rather than called, as `ptxas`
//! never inlines a call. What is written here finds elements, moves them, and passes accumulators
//! between threads, in the way of the loops in `cuprum-std` but for one class of layout.

mod fold;
mod map;
mod reduce;
mod spot;
mod steps;
mod template;
mod text;

use std::collections::HashMap;
use std::fmt::Write;

use cuda_std::__private::THREADS;

pub use template::Template;

use self::template::Needs;
use self::text::Text;
use crate::Result;
use crate::backend::plan::{Blueprint, Form, Node, Piece, Sweep};

/// The name of every fused entry.
pub const ENTRY: &str = "fused";

/// The kernel under construction.
struct Joiner<'a> {
    blueprint: &'a Blueprint,
    /// Where each port's words start in the parameter.
    starts: Vec<usize>,
    /// Each with a number of its own.
    templates: &'a HashMap<Piece, (usize, Template)>,
    text: Text,
}

/// The module for `blueprint`, given the PTX of any piece.
pub fn join(blueprint: &Blueprint, ptx_of: impl Fn(Piece) -> Result<String>) -> Result<String> {
    let (mut templates, mut shared, mut needs) = (HashMap::new(), String::new(), Needs::sm(70));
    for node in &blueprint.program.nodes {
        let pieces = match *node {
            Node::Input(_) => Vec::new(),
            Node::Call(piece, _) => vec![piece],
            Node::Total(kernel, _) => Piece::all_of(kernel).into(),
        };
        for piece in pieces {
            if !templates.contains_key(&piece) {
                let (number, template) = (templates.len(), Template::parse(&ptx_of(piece)?)?);
                shared += &template.declarations(number);
                needs = needs.max(template.needs.clone());
                templates.insert(piece, (number, template));
            }
        }
    }

    let starts = blueprint.starts();
    let bytes = size_of::<u64>() * starts[blueprint.ports.len()];
    let mut joiner = Joiner { blueprint, starts, templates: &templates, text: Text::default() };
    let mut bounds = format!(".maxntid {THREADS},1,1\n");
    match blueprint.form {
        Form::Map { packets, tiled, interleave_bits } => {
            joiner.map(packets, tiled, interleave_bits)
        }
        Form::Reduce(sweep) => joiner.reduce(sweep),
    }
    if let Form::Reduce(Sweep { cluster: Some(cluster), .. }) = blueprint.form {
        _ = writeln!(bounds, ".explicitcluster\n.reqnctapercluster {},1,1", cluster.blocks);
        needs = needs.max(Needs::sm(90));
    }
    Ok(format!(
        "{needs}.address_size 64\n{shared}\
         .visible .entry {ENTRY}(\n.param .align 8 .b8 $words[{bytes}]\n)\n{bounds}{{\n{}ret;\n}}\n",
        joiner.text.finish()
    ))
}

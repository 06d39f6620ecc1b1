//! Turns the compiler's PTX into modules that the driver can load.
//!
//! Rust has no syntax for launch bounds or shared memory, so `cuprum-std` leaves markers, which are resolved here:
//!
//! | Marker | Becomes |
//! |---|---|
//! | `// cuprum.entry max_threads=N min_blocks=N cluster=N arch=N digest=N module=PATH` in a kernel | its launch bounds and target, where 0 is unset, the hash of its source, and where it is defined |
//! | `__cuprum_shared_<id>_<bytes>_<align>` | a static array in shared memory |
//! | `__cuprum_dynamic_shared` | the launch's dynamic shared memory |
//! | `__cuprum_param_<n>` in a kernel | the name of its parameter number `n` |

mod emit;
mod markers;
mod parse;

use std::collections::HashMap;
use std::fmt;

use cuprum_archive::Kernel;

use crate::error::{CudaBuilderError, Result};
use markers::Bounds;

/// The functions that the driver links into every module.
const DRIVER_FUNCTIONS: &[&str] = &["vprintf", "malloc", "free", "__assertfail"];

/// What PTX allows a kernel to declare, unless it is for one architecture alone.
const STATIC_SHARED_LIMIT: u64 = 48 << 10;

/// The operand of a `.target` directive. A greater one has all the instructions of a lesser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Target {
    sm: u32,
    /// Whether it includes the instructions of this one architecture that later ones lack.
    specific: bool,
}

impl Target {
    /// What the compiler generates code for.
    pub(crate) const BASE: Self = Self::sm(70);
    pub(crate) const HOPPER: Self = Self { sm: 90, specific: true };

    pub(crate) const fn sm(sm: u32) -> Self {
        Self { sm, specific: false }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.sm, if self.specific { "a" } else { "" })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Kernel,
    Function,
    /// A function without its body.
    Prototype,
    Variable,
}

/// A declaration at the top level of a module, without comments or indentation.
#[derive(Debug)]
struct Item {
    kind: Kind,
    name: String,
    /// Everything before the body.
    head: String,
    /// A function's braces and code, or the initialiser and semicolon of anything else.
    body: String,
    bounds: Bounds,
}

impl Item {
    fn is_extern(&self) -> bool {
        self.head.starts_with(".extern")
    }

    /// Whether loading a module that uses this would fail to find it.
    fn is_undefined(&self) -> bool {
        match self.kind {
            Kind::Prototype => !DRIVER_FUNCTIONS.contains(&&*self.name),
            Kind::Variable => self.is_extern() && !self.head.contains(".shared"),
            Kind::Kernel | Kind::Function => false,
        }
    }
}

/// The compiler's output, parsed.
pub(crate) struct Module {
    version: String,
    /// The least target of any kernel.
    target: Target,
    /// In an order that declares everything before its use.
    items: Vec<Item>,
    /// For each item, the items that it names, kernels aside.
    uses: Vec<Vec<usize>>,
}

impl Module {
    pub(crate) fn parse(text: &str, target: Target) -> Result<Self> {
        let (version, compiled) = parse::module(text)?;
        let mut items = markers::shared_arrays(&compiled)?;
        items.extend(compiled);

        let mut by_name: HashMap<&str, usize> = HashMap::new();
        for (index, item) in items.iter().enumerate().filter(|(_, item)| item.kind != Kind::Kernel)
        {
            // A definition takes the place of a declaration, whichever comes first.
            if !(item.kind == Kind::Prototype || item.is_extern())
                || !by_name.contains_key(&*item.name)
            {
                by_name.insert(&item.name, index);
            }
        }
        let named_by = |item: &Item| {
            parse::names(&item.body).filter_map(|(_, name)| by_name.get(name).copied()).collect()
        };
        let uses = items.iter().map(named_by).collect();
        let mut module = Self { version, target, items, uses };
        module.bound_printing_kernels();
        Ok(module)
    }

    /// Formatting takes every register that it is allowed, so a `println!` would limit a block to 256 threads.
    fn bound_printing_kernels(&mut self) {
        let Some(printer) = self.items.iter().position(|item| item.name == "vprintf") else {
            return;
        };
        for index in 0..self.items.len() {
            if self.items[index].kind == Kind::Kernel {
                let mut seen = vec![false; self.items.len()];
                self.visit(index, &mut seen, &mut Vec::new());
                if seen[printer] {
                    self.items[index].bounds.allow_largest_block();
                }
            }
        }
    }

    /// One module with everything in it, for the highest target that any kernel needs.
    pub(crate) fn whole(&self) -> Result<String> {
        let target =
            self.items.iter().map(|item| item.bounds.target()).fold(self.target, Target::max);
        emit::whole(self.header(target), &self.items)
    }

    /// Each kernel by name, in a module with only what it reaches.
    pub(crate) fn split(&self) -> Result<Vec<(&str, Kernel)>> {
        let kernels = self.items.iter().enumerate().filter(|(_, item)| item.kind == Kind::Kernel);
        kernels
            .map(|(index, Item { name, bounds, .. })| {
                Ok((&**name, Kernel { ptx: self.standalone(index)?, digest: bounds.digest }))
            })
            .collect()
    }

    /// The path of the Rust module that defines `kernel`; empty if the kernel has no marker.
    pub(crate) fn rust_module(&self, kernel: &str) -> &str {
        self.items.iter().find(|item| item.name == kernel).map_or("", |item| &item.bounds.module)
    }

    fn standalone(&self, index: usize) -> Result<String> {
        let kernel = &self.items[index];
        let mut seen = vec![false; self.items.len()];
        let mut reached = Vec::new();
        self.visit(index, &mut seen, &mut reached);
        if let Some(missing) = reached.iter().find(|item| item.is_undefined()) {
            return Err(CudaBuilderError::UndefinedSymbol {
                kernel: kernel.name.clone(),
                symbol: missing.name.clone(),
            });
        }
        let target = self.target.max(kernel.bounds.target());
        let shared: u64 =
            reached.iter().filter_map(|item| markers::static_shared_bytes(&item.name)).sum();
        if shared > STATIC_SHARED_LIMIT && !target.specific {
            return Err(CudaBuilderError::Invalid(format!(
                "`{}` declares {shared} bytes of shared memory, and the limit for static arrays is \
                 {STATIC_SHARED_LIMIT}; use `Shared::dynamic()` and `Grid::shared_memory`",
                kernel.name
            )));
        }
        emit::standalone(self.header(target), &reached)
    }

    /// Lists what an item reaches, and then the item. A variable's initialiser is followed only as far as
    /// functions, so that every variable comes after the variables that it names even where code closes a cycle.
    fn visit<'a>(&'a self, start: usize, seen: &mut [bool], reached: &mut Vec<&'a Item>) {
        let mut functions = vec![start];
        while let Some(function) = functions.pop() {
            self.visit_uses(function, seen, reached, &mut functions);
        }
    }

    fn visit_uses<'a>(
        &'a self,
        index: usize,
        seen: &mut [bool],
        reached: &mut Vec<&'a Item>,
        functions: &mut Vec<usize>,
    ) {
        for &used in &self.uses[index] {
            if std::mem::replace(&mut seen[used], true) {
                continue;
            }
            match self.items[used].kind {
                Kind::Variable => self.visit_uses(used, seen, reached, functions),
                _ => functions.push(used),
            }
        }
        reached.push(&self.items[index]);
    }

    fn header(&self, target: Target) -> String {
        format!(".version {}\n.target {target}\n.address_size 64\n", self.version)
    }
}

#[cfg(test)]
mod tests;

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
//!
//! Two comments are left in turn for the runtime: `// cuprum.stack LEAST MOST` and `// cuprum.statics`.

mod emit;
mod instruction;
mod markers;
mod narrow;
mod parse;
mod refusals;
mod remainder;
mod stack;
mod stack_atomics;
mod statics;
mod target;

use std::collections::{HashMap, HashSet};

use cuprum_archive::Kernel;

use crate::error::Result;
use markers::Bounds;
use stack::Stack;
use statics::Group;
pub(crate) use target::{Extras, Target};

/// The functions that the driver links into every module.
const DRIVER_FUNCTIONS: &[&str] = &["vprintf", "malloc", "free", "__assertfail"];

/// The start of the names of the functions in `compile/core_supplement.rs`.
const SUPPLEMENT: &str = "__core_";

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
    /// The registers with the quotients of the `%`s that are yet to be mended.
    quotients: Vec<String>,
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

/// The compiler's output, parsed and mended.
pub(crate) struct Module {
    version: String,
    /// The least target of any kernel.
    target: Target,
    /// In an order that declares everything before its use.
    items: Vec<Item>,
    /// For each item, the items that it names, kernels aside.
    uses: Vec<Vec<usize>>,
    /// The names of the variables that can change.
    mutable: HashSet<String>,
    /// The user's choice of stack, for kernels whose stack the driver cannot size.
    pub(crate) stack_size: Option<u64>,
}

impl Module {
    /// `ir` is what the compiler generated `ptx` from.
    pub(crate) fn parse(ptx: &str, ir: &str, target: Target) -> Result<Self> {
        let (version, compiled) = parse::module(ptx)?;
        let mut items = markers::shared_arrays(&compiled)?;
        // The supplement's functions call nothing, so they can come before the calls that are added here.
        let (supplement, rest): (Vec<_>, _) =
            compiled.into_iter().partition(|item| item.name.starts_with(SUPPLEMENT));
        for mut item in supplement.into_iter().filter(|item| item.kind == Kind::Function) {
            item.head = item.head.replacen(".visible ", "", 1);
            items.push(item);
        }
        items.extend(rest);
        items.iter_mut().for_each(remainder::mend);
        items.iter_mut().for_each(narrow::mend);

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
        let mut mutable = statics::mutable(ir);
        // The runtime sets these in each module that has them.
        mutable.retain(|name| !name.starts_with(markers::PREFIX));
        let mut module = Self { version, target, items, uses, mutable, stack_size: None };
        module.bound_printing_kernels();
        module.mend_stack_atomics();
        Ok(module)
    }

    fn kernels(&self) -> Vec<usize> {
        (0..self.items.len()).filter(|&index| self.items[index].kind == Kind::Kernel).collect()
    }

    fn items_at(&self, indices: &[usize]) -> Vec<&Item> {
        indices.iter().map(|&index| &self.items[index]).collect()
    }

    /// Formatting takes every register that it is allowed, so a `println!` would limit a block to 256 threads.
    fn bound_printing_kernels(&mut self) {
        for kernel in self.kernels() {
            if self.reach([kernel]).into_iter().any(|index| self.items[index].name == "vprintf") {
                self.items[kernel].bounds.allow_largest_block();
            }
        }
    }

    /// A generic address can be local only in a kernel that makes such an address.
    fn mend_stack_atomics(&mut self) {
        let exposing: Vec<_> = self.items.iter().map(stack_atomics::exposes_stack).collect();
        let mut kernels = self.kernels();
        kernels.retain(|&kernel| self.reach([kernel]).into_iter().any(|index| exposing[index]));
        let exposed: HashSet<usize> = self.reach(kernels).into_iter().collect();
        for (index, item) in self.items.iter_mut().enumerate() {
            stack_atomics::mend(item, exposed.contains(&index));
        }
    }

    /// One module with everything in it, for the highest target that any kernel needs.
    pub(crate) fn whole(&self) -> Result<String> {
        let used: HashSet<usize> = self.uses.iter().flatten().copied().collect();
        let mut kept: Vec<_> = (0..self.items.len()).collect();
        kept.retain(|index| {
            used.contains(index) || !self.items[*index].name.starts_with(SUPPLEMENT)
        });
        emit::whole(self.header(self.kernels()), &self.items_at(&kept))
    }

    /// Each kernel by name, in a module with only what it reaches and the kernels that it shares statics with.
    pub(crate) fn split(&self) -> Result<Vec<(&str, Kernel)>> {
        let (mut groups, mut pieces) = (Vec::new(), Vec::new());
        for index in self.kernels() {
            let (kernel, mut reached) = (&self.items[index], self.reach([index]));
            let target = self.target.max(kernel.bounds.target());
            refusals::check(kernel, &self.items_at(&reached), target)?;
            reached.retain(|&index| self.mutable.contains(&self.items[index].name));
            let group = Group { kernels: [index].into(), variables: reached.into_iter().collect() };
            // A piece is never loaded.
            match markers::function_of_piece(&kernel.name) {
                Some(_) => pieces.push(group),
                None => statics::join(&mut groups, group),
            }
        }

        let mut split = Vec::new();
        for Group { kernels, variables } in groups.into_iter().chain(pieces) {
            let kernels = Vec::from_iter(kernels);
            let marker = if variables.is_empty() { "" } else { statics::MARKER };
            let reached = self.items_at(&self.reach(kernels.clone()));
            let ptx = emit::standalone(self.header(kernels.clone()) + marker, &reached)?;
            for Item { name, bounds, .. } in self.items_at(&kernels) {
                split.push((&**name, Kernel { ptx: ptx.clone(), digest: bounds.digest }));
            }
        }
        Ok(split)
    }

    /// The path of the Rust module that defines `kernel`; empty if the kernel has no marker.
    pub(crate) fn rust_module(&self, kernel: &str) -> &str {
        self.items.iter().find(|item| item.name == kernel).map_or("", |item| &item.bounds.module)
    }

    /// Lists what the kernels reach, and the kernels. A variable's initialiser is followed only as far as
    /// functions, so that every variable comes after the variables that it names even where code closes a cycle.
    fn reach(&self, kernels: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let (mut seen, mut reached) = (vec![false; self.items.len()], Vec::new());
        let mut functions = Vec::from_iter(kernels);
        while let Some(function) = functions.pop() {
            self.visit(function, &mut seen, &mut reached, &mut functions);
        }
        reached
    }

    fn visit(
        &self,
        index: usize,
        seen: &mut [bool],
        reached: &mut Vec<usize>,
        functions: &mut Vec<usize>,
    ) {
        for &used in &self.uses[index] {
            if std::mem::replace(&mut seen[used], true) {
                continue;
            }
            match self.items[used].kind {
                Kind::Variable => self.visit(used, seen, reached, functions),
                _ => functions.push(used),
            }
        }
        reached.push(index);
    }

    /// The start of a module that holds these kernels.
    fn header(&self, kernels: Vec<usize>) -> String {
        let targets = kernels.iter().map(|&kernel| self.items[kernel].bounds.target());
        let target = targets.fold(self.target, Target::max);
        let version = target.newer_ptx_version().unwrap_or(&self.version);
        let stacks = kernels.iter().filter_map(|&kernel| {
            Stack::of(&self.items[kernel], &self.items_at(&self.reach([kernel])))
        });
        let stack =
            stacks.reduce(Stack::max).map(|found| self.stack_size.map_or(found, Stack::exactly));
        let stack = stack.map(|stack| stack.to_string()).unwrap_or_default();
        format!(".version {version}\n.target {target}\n.address_size 64\n{stack}")
    }
}

#[cfg(test)]
mod tests;

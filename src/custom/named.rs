//! How a call is told which of the user's functions to run.

/// The name of a function that a kernel macro has compiled. The macro leaves in its place a
/// function that returns the marker type `F`.
#[diagnostic::on_unimplemented(
    message = "a closure or a plain function cannot run on a device",
    label = "not the name of a compiled function",
    note = "write a `fn` with #[elementwise], #[reduction] or #[rowwise] in a module that build.rs compiles, and pass its name; what a closure would capture becomes a scalar argument"
)]
pub trait Named<F> {}

#[diagnostic::do_not_recommend]
impl<F, Name: FnOnce() -> F> Named<F> for Name {}

// This never applies. With a single candidate, rustc would complain of the closure's parameters
// instead of giving the message above.
#[diagnostic::do_not_recommend]
impl<Name> Named<Decoy<Name>> for Name where Decoy<Name>: Unimplemented {}

pub struct Decoy<Name>(Name);

pub trait Unimplemented {}

//! Fusion: that it keeps every bit, what it joins, and that nobody can tell that work was deferred.

mod any;
mod program;
mod random;

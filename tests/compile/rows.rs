//! The ways to break a safe cooperative kernel.

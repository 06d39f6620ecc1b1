//! Launching a safe cooperative kernel.

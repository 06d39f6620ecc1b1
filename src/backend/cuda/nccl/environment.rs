//! Showing NCCL an environment variable, in a process that has threads.
//!
//! NCCL holds a rendezvous at a known address only if `getenv` finds that in `NCCL_COMM_ID`. `setenv`
//! may free the list of variables while another thread reads it. So this makes a new list, points
//! `environ` at it with one store, as POSIX allows, and never frees or changes either list.

use std::ffi::CStr;
use std::sync::Mutex;

use crate::backend::lock;

/// Runs `body` while the variable `name` has `value`, or is unset.
pub fn with_variable<R>(name: &str, value: Option<&CStr>, body: impl FnOnce() -> R) -> R {
    static CHANGING: Mutex<()> = Mutex::new(());
    let _alone = lock(&CHANGING);
    let former = replace(name, value);
    let result = body();
    replace(name, former.as_deref());
    result
}

/// Returns the former value.
#[cfg(target_os = "linux")]
fn replace(name: &str, value: Option<&CStr>) -> Option<std::ffi::CString> {
    use std::ffi::c_char;
    use std::ptr::null_mut;
    use std::sync::atomic::AtomicPtr;
    use std::sync::atomic::Ordering::{Acquire, Release};

    unsafe extern "C" {
        static environ: AtomicPtr<*mut c_char>;
    }

    let prefix = [name.as_bytes(), b"="].concat();
    let (mut entries, mut former) = (Vec::new(), None);
    // SAFETY: `environ` is null, or a list of C strings that ends with null. Whoever changes that in
    // place has promised that no other thread reads it.
    unsafe {
        let mut next = environ.load(Acquire);
        while !next.is_null() && !(*next).is_null() {
            match CStr::from_ptr(*next).to_bytes().starts_with(&prefix) {
                true => former = former.or(Some(CStr::from_ptr((*next).add(prefix.len())))),
                false => entries.push(*next),
            }
            next = next.add(1);
        }
    }
    if former != value {
        let entry =
            |value: &CStr| [&prefix, value.to_bytes_with_nul()].concat().leak().as_mut_ptr();
        entries.extend(value.map(|value| entry(value).cast()));
        entries.push(null_mut());
        // SAFETY: a reader gets either list, and both stay whole for ever.
        unsafe { environ.store(entries.leak().as_mut_ptr(), Release) };
    }
    former.map(CStr::to_owned)
}

/// There is no NCCL for this system, so nothing reads the variable.
#[cfg(not(target_os = "linux"))]
fn replace(_: &str, _: Option<&CStr>) -> Option<std::ffi::CString> {
    None
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::env::var;

    use super::with_variable;

    #[test]
    fn a_variable_is_set_for_a_while_and_the_others_stay() {
        const NAME: &str = "CUPRUM_TEST_VARIABLE";
        let before = Vec::from_iter(std::env::vars_os());
        let seen =
            with_variable(NAME, Some(c"host:1"), || (var(NAME), std::env::vars_os().count()));
        assert_eq!(seen, (Ok("host:1".into()), before.len() + 1));
        assert_eq!(Vec::from_iter(std::env::vars_os()), before);
    }
}

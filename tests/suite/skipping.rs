//! The rule for skipping tests, on which CI's verdict rests.

use std::panic::catch_unwind;

use crate::child::with_variables;
use crate::support::skip;

#[test]
fn a_missing_tool_is_a_failure_where_tools_are_required() {
    with_variables(&[("CUPRUM_REQUIRE_TOOLS", "1")], || {
        let panic = catch_unwind(|| skip("a tool is missing")).unwrap_err();
        assert!(panic.downcast_ref::<String>().unwrap().contains("a tool is missing"));
    });
}

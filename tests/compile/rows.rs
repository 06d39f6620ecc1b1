//! The ways to break a safe cooperative kernel. Those that types cannot stop are in the suite.

use super::host::assert_refused;

#[test]
fn closures_hold_no_row_and_no_mutable_state() {
    assert_refused("row_closures");
}

#[test]
fn threads_exchange_only_values_that_mean_the_same_in_each() {
    assert_refused("row_values");
}

#[test]
fn nothing_outlives_its_row() {
    assert_refused("row_lifetimes");
}

#[test]
fn the_output_is_written_whole_and_never_read() {
    assert_refused("row_outputs");
}

#[test]
fn rows_and_their_passes_cannot_be_forged() {
    assert_refused("row_forgeries");
}

#[test]
fn wrong_launches_do_not_compile() {
    assert_refused("row_launches");
}

#!/bin/sh
# rustdoc with its unstable JSON output allowed. Set for cargo itself, the variable would rebuild every dependency.
RUSTC_BOOTSTRAP=1 exec rustdoc "$@"

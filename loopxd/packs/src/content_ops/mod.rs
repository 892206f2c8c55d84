//! Content-ops.

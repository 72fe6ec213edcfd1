//! Block Lanczos.

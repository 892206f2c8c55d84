//! The dashboard's server.

//! The real socket protocol, engine, kernel and store in one process, in virtual time and without child processes.

mod backend;
mod facts;
mod fixtures;
mod rows;
mod sim;
mod store;
mod transcript;
mod world;

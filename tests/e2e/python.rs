//! Importing a project of the Python LoopX.

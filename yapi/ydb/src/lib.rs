//! The YDB engine.

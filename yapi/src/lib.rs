//! yapi.

//! Publishes figures for sizing.

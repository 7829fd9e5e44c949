"""Trains the YetiRank model with CatBoost, and compares the Rust evaluator with CatBoost."""

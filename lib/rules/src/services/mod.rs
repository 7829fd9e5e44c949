//! A service may use the core and another service's public items, but never another's settings.

pub mod budget;
pub mod captcha;
pub mod connectors;
pub mod hiring;
pub mod lavka;
pub mod museum;
pub mod plus;
pub mod products;
pub mod releases;
pub mod search;
pub mod sizing;
pub mod taxi;
pub mod tracker;

//! One module for each group of commands. Each command takes its arguments and a cluster, and returns a report.

pub mod alice;
pub mod apply;
pub mod captcha;
pub mod check;
pub mod clusters;
pub mod delete;
pub mod doctor;
pub mod enable;
pub mod helm;
pub mod hiring;
pub mod lavka;
pub mod logs;
pub mod nih;
pub mod node;
pub mod plus;
pub mod product;
pub mod proxy;
pub mod release;
pub mod reorganise;
pub mod search;
pub mod status;
pub mod take;
pub mod taxi;
pub mod tracker;
pub mod uninstall;
pub mod why;

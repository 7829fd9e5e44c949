//! The four steps that choose requests and limits. Internal to the project.

//! The meter's web page. Internal to the project.

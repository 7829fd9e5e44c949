#[path = "../../../../ya/src/app/description.rs"]
mod description;
#[path = "../../../../ya/src/app/document.rs"]
mod document;
#[path = "../../../../ya/src/app/read.rs"]
mod read;
#[path = "../../../../ya/src/app/values.rs"]
mod values;

pub(crate) fn parse(input: &[u8]) {
    drop(description::App::parse(input, "app.toml"));
}

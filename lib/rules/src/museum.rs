//! Museum: nothing may be touched.

use crds::policy::Service;

use crate::admission::context::Context;
use crate::admission::{Operation, Outcome, Refusal};

pub(crate) fn refuse_changes(context: &Context<'_>) -> Result<Outcome, Refusal> {
    let request = context.request;
    let demolition = request.target() == ("", "namespaces")
        && request.operation == Operation::Delete
        && !context.view.terminating
        && !context.is_control_plane();
    if !demolition && !context.is_change() {
        return Ok(Outcome::default());
    }
    let namespace = &request.namespace;
    Err(Refusal::new(
        Service::Museum,
        format!("{namespace} is a museum, so you cannot {}; please do not touch the exhibits", context.change()),
        format!("An owner reopens it with `ya -n {namespace} museum off`"),
    ))
}

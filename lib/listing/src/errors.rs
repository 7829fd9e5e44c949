//! Reads the API server's errors.

/// The HTTP status of an error that the API server sent.
pub fn code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}

pub fn unless_gone<T>(result: kube::Result<T>) -> kube::Result<Option<T>> {
    match result {
        Err(error) if code(&error) == Some(404) => Ok(None),
        other => other.map(Some),
    }
}

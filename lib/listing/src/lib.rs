//! Lists a kind in pages, decoded only as far as the caller asks. Internal to the project.

mod errors;
mod metadata;
mod served;
mod silence;

use kube::Client;
use kube::api::{ListParams, ObjectList};
use kube::core::Request;
use serde::de::DeserializeOwned;

pub use self::errors::{code, unless_gone};
pub use self::metadata::{Lenient, slim};
pub use self::served::is_namespaced;
pub use self::silence::limit_silence;

const PAGE: u32 = 200;

pub struct Pages {
    collection: Request,
    next: Option<ListParams>,
    is_of_metadata: bool,
}

impl Pages {
    pub fn new(collection: Request, selector: ListParams) -> Self {
        Self::of_size(PAGE, collection, selector)
    }

    pub fn of_size(size: u32, collection: Request, selector: ListParams) -> Self {
        Self { collection, next: Some(selector.limit(size)), is_of_metadata: false }
    }

    /// Has the API server leave out all but each object's metadata.
    pub fn of_metadata(self) -> Self {
        Self { is_of_metadata: true, ..self }
    }

    pub async fn next<T: DeserializeOwned + Clone>(&mut self, client: &Client) -> kube::Result<Option<Vec<T>>> {
        let Some(page) = self.next.take() else { return Ok(None) };
        let request =
            if self.is_of_metadata { self.collection.list_metadata(&page) } else { self.collection.list(&page) };
        let list: ObjectList<T> = client.request(request.map_err(kube::Error::BuildRequest)?).await?;
        self.next = list.metadata.continue_.filter(|token| !token.is_empty()).map(|token| page.continue_token(&token));
        Ok(Some(list.items))
    }
}

pub async fn all<T: DeserializeOwned + Clone>(
    client: &Client,
    collection: Request,
    selector: ListParams,
) -> kube::Result<Vec<T>> {
    let (mut pages, mut items) = (Pages::new(collection, selector), Vec::new());
    while let Some(page) = pages.next(client).await? {
        items.extend(page);
    }
    Ok(items)
}

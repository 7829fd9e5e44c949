//! Lists a kind in pages, decoded only as far as the caller asks. Internal to the project.

mod errors;

use kube::Client;
use kube::api::{ListParams, ObjectList};
use kube::core::Request;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub use self::errors::{code, unless_gone};

const PAGE: u32 = 200;

pub struct Pages {
    collection: Request,
    next: Option<ListParams>,
}

impl Pages {
    pub fn new(collection: Request, selector: ListParams) -> Self {
        Self::of_size(PAGE, collection, selector)
    }

    pub fn of_size(size: u32, collection: Request, selector: ListParams) -> Self {
        Self { collection, next: Some(selector.limit(size)) }
    }

    pub async fn next<T: DeserializeOwned + Clone>(&mut self, client: &Client) -> kube::Result<Option<Vec<T>>> {
        let Some(page) = self.next.take() else { return Ok(None) };
        let list: ObjectList<T> =
            client.request(self.collection.list(&page).map_err(kube::Error::BuildRequest)?).await?;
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

/// An object without its `managedFields`. Their times are the writer's to choose, and one past what `ObjectMeta` can
/// hold would fail everybody's list.
#[derive(Clone)]
pub struct Lenient<K>(pub K);

impl<'de, K: DeserializeOwned> Deserialize<'de> for Lenient<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut object = Value::deserialize(deserializer)?;
        object.get_mut("metadata").and_then(Value::as_object_mut).map(|metadata| metadata.remove("managedFields"));
        K::deserialize(object).map(Self).map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use kube::api::DynamicObject;

    use super::*;

    #[test]
    fn the_last_second_of_time_fails_no_list() {
        let object =
            serde_json::json!({"metadata": {"name": "a", "managedFields": [{"time": "9999-12-31T23:59:59Z"}]}});
        assert!(DynamicObject::deserialize(&object).is_err());
        assert_eq!(Lenient::<DynamicObject>::deserialize(&object).unwrap().0.metadata.name.unwrap(), "a");
    }
}

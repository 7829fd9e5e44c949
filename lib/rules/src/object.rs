//! The little that we read of any object. Everything else is skipped while decoding, and never written back.

use std::borrow::Cow;
use std::fmt;

use crds::names::PREFIX;
use jiff::Timestamp;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// kubectl's way to name a pod's main container. Sidecar injectors set it too.
pub(crate) const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Object {
    #[serde(default)]
    pub metadata: Meta,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub generate_name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    pub annotations: Option<OurKeys>,
    pub owner_references: Vec<Owner>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub controller: Option<bool>,
}

impl Meta {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(key)
    }

    pub fn controller(&self) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.controller == Some(true))
    }
}

/// The entries of a map of annotations or labels that concern us.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OurKeys(Vec<(String, String)>);

impl OurKeys {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }
}

impl<'de> Deserialize<'de> for OurKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

        struct Filter;

        impl<'de> Visitor<'de> for Filter {
            type Value = OurKeys;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map of strings")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<OurKeys, A::Error> {
                let mut kept = Vec::new();
                while let Some(Key(key)) = map.next_key()? {
                    if key.starts_with(PREFIX) || key == DEFAULT_CONTAINER {
                        kept.push((key.into_owned(), map.next_value()?));
                    } else {
                        map.next_value::<IgnoredAny>()?;
                    }
                }
                Ok(OurKeys(kept))
            }
        }

        deserializer.deserialize_map(Filter)
    }
}

/// For lists that Go writes as `null` when they are empty.
pub(crate) fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(d: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(d)?.unwrap_or_default())
}

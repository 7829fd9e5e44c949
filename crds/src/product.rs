//! `Product`: a brand and its history, in two versions.
//!
//! Each version refuses the other's two brand names. That is what lets conversion lose nothing.

/// The brands that were renamed: the `v1alpha1` name, then the `v1` name.
pub const REBRANDS: [(&str, &str); 2] = [("Taxi", "Go"), ("Beru", "Market")];

/// The stored version.
pub mod v1 {
    use kube::CustomResource;
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    /// A brand and its history.
    #[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[kube(
        group = "yanetes.io",
        version = "v1",
        kind = "Product",
        category = "yanetes",
        namespaced,
        derive = "PartialEq",
        doc = "A brand and its history, as new clients see them.",
        validation = Rule::new("!(self.spec.brand in ['Taxi', 'Beru'])").message(
            "Products: in v1, Taxi is called Go and Beru is called Market. `ya rebrand NAME BRAND` takes either name."
        ),
        printcolumn(name = "Brand", type_ = "string", json_path = ".spec.brand"),
        printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
    )]
    #[non_exhaustive]
    pub struct ProductSpec {
        /// The brand. Taxi is Go here, and Beru is Market.
        #[schemars(length(min = 1, max = 63))]
        pub brand: String,
        /// The history.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        #[schemars(length(max = 1000), inner(length(max = 256)))]
        pub trips: Vec<String>,
    }
}

/// The version from before the rebranding.
pub mod v1alpha1 {
    use kube::CustomResource;
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    /// A brand and its history.
    #[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[kube(
        group = "yanetes.io",
        version = "v1alpha1",
        kind = "Product",
        category = "yanetes",
        namespaced,
        derive = "PartialEq",
        doc = "A brand and its history, as old clients see them.",
        validation = Rule::new("!(self.spec.brand in ['Go', 'Market'])").message(
            "Products: in v1alpha1, Go is called Taxi and Market is called Beru. `ya rebrand NAME BRAND` takes either name."
        ),
        printcolumn(name = "Brand", type_ = "string", json_path = ".spec.brand"),
        printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
    )]
    #[non_exhaustive]
    pub struct ProductSpec {
        /// The brand. Go is Taxi here, and Market is Beru.
        #[schemars(length(min = 1, max = 63))]
        pub brand: String,
        /// The history.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        #[schemars(length(max = 1000), inner(length(max = 256)))]
        pub rides: Vec<String>,
    }
}

use serde_json::{Value, json};
use yanetes_e2e::namespace::Namespace;

fn product(version: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("yanetes.io/{version}"), "kind": "Product", "metadata": {"name": "ride"}, "spec": spec})
}

#[test]
fn one_product_reads_as_taxi_and_go_and_then_as_beru_and_market() {
    let shop = Namespace::new("product");
    let uid = shop.editor.ya("product ride Taxi --history airport --history no -o json").json()["uid"].take();
    let view = |version: &str| {
        let mut product = shop.viewer.get(&format!("products.{version}.yanetes.io ride"));
        assert_eq!(product["metadata"]["uid"], uid);
        product["spec"].take()
    };
    assert_eq!(view("v1alpha1"), json!({"brand": "Taxi", "rides": ["airport", "no"]}));
    assert_eq!(view("v1"), json!({"brand": "Go", "trips": ["airport", "no"]}));

    shop.viewer.ya("rebrand ride Market").refused(&["forbidden"]);
    shop.editor.ya("rebrand ride Market").says(&["Beru", "Market"]);
    assert_eq!(view("v1alpha1"), json!({"brand": "Beru", "rides": ["airport", "no"]}));
    assert_eq!(view("v1"), json!({"brand": "Market", "trips": ["airport", "no"]}));

    shop.editor.ya_with("apply -f -", product("v1alpha1", json!({"brand": "Lavka", "rides": ["home"]}))).ok();
    assert_eq!(view("v1"), json!({"brand": "Lavka", "trips": ["home"]}));
    shop.editor.ya("product ride Go").refused(&["rebrand ride BRAND`"]);
    shop.viewer.ya("product walk").refused(&["there is no product walk"]);
}

#[test]
fn each_version_refuses_the_names_of_the_other() {
    let shop = Namespace::new("brands");
    for (version, brand) in [("v1", "Taxi"), ("v1", "Beru"), ("v1alpha1", "Go"), ("v1alpha1", "Market")] {
        shop.editor.create(product(version, json!({"brand": brand}))).refused(&["Products: ", "`ya rebrand"]);
    }
}

#[test]
fn a_list_larger_than_any_review_is_converted() {
    let shop = Namespace::new("catalogue");
    for number in 0..40 {
        let mut large = product("v1", json!({"brand": "Go", "trips": vec!["x".repeat(250); 1000]}));
        large["metadata"]["name"] = format!("ride-{number}").into();
        shop.editor.create(large).ok();
    }
    assert_eq!(shop.names("products.v1alpha1.yanetes.io").len(), 40);
}

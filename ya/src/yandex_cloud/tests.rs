//! Against `tests/stand-ins/yc`, and not the real `yc`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;
use tempfile::TempDir;

use super::*;

const FOLDER_ID: &str = "b1g00000000000000000";
const MINE: &str = "apiVersion: v1
kind: Config
clusters:
- {name: home, cluster: {server: 'https://home.test'}}
contexts:
- {name: yc-prod, context: {cluster: home, user: me}}
users:
- {name: me, user: {token: secret}}
current-context: yc-prod
";

/// The folder `shop` has a regional cluster, a zonal one, and one with no public address.
struct Cloud(TempDir);

impl Cloud {
    fn new() -> Self {
        let cloud = Self(tempfile::tempdir().unwrap());
        let cluster = |id: &str, name: &str, sides: &[&str], mut master: Value| {
            for side in sides {
                let endpoint = format!("https://{id}.{side}.test");
                cloud.write(&format!("{id}.{side}"), &endpoint);
                master["endpoints"][format!("{side}_v4_endpoint")] = endpoint.into();
            }
            json!({"id": id, "name": name, "status": "RUNNING", "master": master})
        };
        let both = ["external", "internal"];
        let mut clusters = json!([
            cluster("cat1", "prod", &both, json!({"regional_master": {"region_id": "ru-central1"}})),
            cluster("cat2", "test", &both, json!({"zonal_master": {"zone_id": "kz1-a"}})),
            cluster("cat3", "vault", &["internal"], json!({"locations": [{"zone_id": "ru-central1-d"}]})),
        ]);
        clusters[0]["labels"] = json!({"stage": "prod", "owner": "a@b", "a/b/c": "d", "provider": "other"});
        cloud.write("folder-name=shop", &clusters.to_string());
        cloud
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn server(&self, file: &str, context: &str) -> String {
        let all = Kubeconfig::read_from(self.path(file)).unwrap();
        let context = all.contexts.into_iter().find(|named| named.name == context).unwrap().context.unwrap();
        all.clusters.into_iter().find(|named| named.name == context.cluster).unwrap().cluster.unwrap().server.unwrap()
    }

    fn current(&self, file: &str) -> String {
        Kubeconfig::read_from(self.path(file)).unwrap().current_context.unwrap_or_default()
    }

    async fn import(&self, folder: &str, files: &[&str], internal: bool) -> Result<(Vec<Imported>, Vec<String>)> {
        let stand_in = || {
            let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stand-ins/yc"));
            command.env("YC_STAND_IN", self.0.path());
            command
        };
        let (files, mut warnings) = (Vec::from_iter(files.iter().map(|file| self.path(file))), Vec::new());
        let imported = import_with(&Yc(&stand_in), folder, &files, internal, |text| warnings.push(text.into())).await?;
        Ok((imported, warnings))
    }

    async fn refusal(&self, folder: &str) -> String {
        self.import(folder, &["config"], false).await.unwrap_err().to_string()
    }
}

fn contexts(imported: &[Imported]) -> Vec<&str> {
    imported.iter().map(|one| one.context.as_str()).collect()
}

#[tokio::test]
async fn a_folder_s_clusters_get_contexts_and_labels_and_a_private_one_is_named() {
    let cloud = Cloud::new();
    let (imported, warnings) = cloud.import("shop", &["new/config"], false).await.unwrap();
    assert_eq!(contexts(&imported), ["yc-prod", "yc-test"]);
    assert_eq!(
        json!(imported[0].labels),
        json!({"provider": "yandex-cloud", "region": "ru-central1", "stage": "prod"})
    );
    assert_eq!(imported[1].labels["region"], "kz1");
    assert!(matches!(&warnings[..], [one] if one.contains("\"vault\" (cat3)") && one.contains("--internal")));
    assert_eq!(cloud.server("new/config", "yc-test"), "https://cat2.external.test");
    assert_eq!(cloud.current("new/config"), "");
    assert_eq!(fs::metadata(cloud.path("new/config")).unwrap().permissions().mode() & 0o777, 0o600);

    let (imported, warnings) = cloud.import("shop", &["new/config"], true).await.unwrap();
    assert_eq!((contexts(&imported), warnings.len()), (vec!["yc-prod", "yc-test", "yc-vault"], 0));
    assert_eq!(imported[2].labels["region"], "ru-central1");
    assert_eq!(cloud.server("new/config", "yc-test"), "https://cat2.internal.test");
    assert_eq!(fs::read_dir(cloud.path("new")).unwrap().count(), 1);
}

#[tokio::test]
async fn the_user_s_contexts_stay_as_they_were() {
    let cloud = Cloud::new();
    cloud.write("real", MINE);
    symlink(cloud.path("real"), cloud.path("config")).unwrap();
    let (first, _) = cloud.import("shop", &["config"], false).await.unwrap();
    assert_eq!(contexts(&first), ["yc-prod-cat1", "yc-test"]);
    assert_eq!(cloud.server("real", "yc-prod"), "https://home.test");
    assert_eq!(cloud.server("real", "yc-prod-cat1"), "https://cat1.external.test");
    assert_eq!(cloud.current("real"), "yc-prod");

    let edited = cloud.read("real").replace("context: {", "context: {namespace: shop, ");
    cloud.write("real", &edited);
    assert_eq!(cloud.import("shop", &["config"], false).await.unwrap().0, first);
    assert_eq!(cloud.read("config"), edited);
}

#[tokio::test]
async fn a_context_in_a_later_file_is_not_shadowed() {
    let cloud = Cloud::new();
    cloud.write("first", "");
    cloud.write("second", MINE);
    let (imported, _) = cloud.import("shop", &["absent", "first", "second"], false).await.unwrap();
    assert_eq!(contexts(&imported), ["yc-prod-cat1", "yc-test"]);
    assert_eq!(cloud.server("first", "yc-test"), "https://cat2.external.test");
    assert_eq!((cloud.current("first"), cloud.read("second")), (String::new(), MINE.into()));
}

#[tokio::test]
async fn a_folder_is_found_by_its_id_or_by_a_name_that_looks_like_one() {
    let cloud = Cloud::new();
    for (key, folder) in [("id", FOLDER_ID), ("name", "productionkubernetes")] {
        cloud.write(&format!("folder-{key}={folder}"), &cloud.read("folder-name=shop"));
        assert_eq!(cloud.import(folder, &["config"], false).await.unwrap().0.len(), 2);
    }
}

#[tokio::test]
async fn a_failure_is_explained_and_changes_nothing() {
    let cloud = Cloud::new();
    cloud.write("config", MINE);
    cloud.write("folder-name=empty", "[]");
    cloud.write("folder-name=odd", "| ID | NAME |");
    cloud.write("folder-name=unready", r#"[{"id": "cat4", "status": "PROVISIONING"}]"#);
    fs::remove_file(cloud.path("cat2.external")).unwrap();
    for (folder, cause) in [
        ("shop", "credentials of the cluster \"test\" (cat2): ERROR: rpc error"),
        (FOLDER_ID, "folder not found: folder-id="),
        ("empty", "has no Managed Kubernetes cluster"),
        ("unready", "cluster with an external endpoint"),
        ("odd", "cannot read yc's list"),
        ("--token=x", "neither the id nor the name"),
        ("", "neither the id nor the name"),
    ] {
        let refusal = cloud.refusal(folder).await;
        assert!(refusal.contains(cause), "{refusal}");
        assert_eq!(cloud.read("config"), MINE);
    }

    cloud.write("config", &MINE.replace("users:", "- {name: yc-prod-cat1, context: {cluster: home}}\nusers:"));
    assert!(cloud.refusal("shop").await.contains("other clusters have the contexts"));
    let missing = Yc(&|| Command::new(cloud.path("yc"))).list("shop").await.err().unwrap();
    assert!(missing.to_string().starts_with("cannot run yc: "), "{missing}");
}

#[test]
fn a_change_made_meanwhile_is_not_overwritten() {
    let cloud = Cloud::new();
    let draft = Draft::of(&[cloud.path("config")]).unwrap();
    fs::write(draft.path(), MINE).unwrap();
    cloud.write("config", "kind: Config\n");
    assert!(draft.save().unwrap_err().to_string().contains("changed it meanwhile"));
    assert_eq!(cloud.read("config"), "kind: Config\n");
}

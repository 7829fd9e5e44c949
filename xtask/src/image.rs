//! Writes an image archive without Docker: static programs, no shell, not root. The Dockerfiles build the same.
//!
//! The archive is both an OCI layout and a Docker archive.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use oci_spec::image::{
    Arch, ConfigBuilder, Descriptor, Digest, ImageConfigurationBuilder, ImageIndexBuilder, ImageManifestBuilder,
    MediaType, Os, RootFsBuilder, SCHEMA_VERSION,
};
use serde_json::json;
use sha2::{Digest as _, Sha256};
use xshell::Shell;

use crate::build::Build;

pub(crate) const PRODUCT: Image =
    Image { name: "yanetes", programs: &["superapp", "ya", "keeper", "meter"], files: &[] };
/// The authorities are for a YDB whose certificate a public one signed.
pub(crate) const YAPI: Image =
    Image { name: "yapi", programs: &["yapi"], files: &["/etc/ssl/certs/ca-certificates.crt"] };
/// The pods and webhooks that the scenarios, the benchmarks and the demo play with.
pub(crate) const ACTOR: Image = Image { name: "actor", programs: &["actor"], files: &[] };

/// An image with no shell that the scenarios find only in a registry.
pub(crate) const STOCK: Image = Image { name: "stock", programs: &["actor", "keeper"], files: &[] };

const USER: &str = "65532:65532";

pub(crate) struct Image {
    name: &'static str,
    /// The first is the entry point.
    pub(crate) programs: &'static [&'static str],
    /// Copied from this machine.
    files: &'static [&'static str],
}

pub(crate) struct Written {
    pub(crate) archive: PathBuf,
    pub(crate) id: String,
}

/// No owner and no time, so that the same programs give the same digest.
fn append(archive: &mut tar::Builder<impl Write>, path: &str, mode: u32, bytes: &[u8]) -> Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_size(bytes.len() as u64);
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    Ok(archive.append_data(&mut header, path, bytes)?)
}

fn blob_path(blob: &Descriptor) -> String {
    format!("blobs/sha256/{}", blob.digest().digest())
}

fn append_blob(archive: &mut tar::Builder<impl Write>, media_type: MediaType, bytes: &[u8]) -> Result<Descriptor> {
    let digest: Digest = format!("sha256:{:x}", Sha256::digest(bytes)).parse()?;
    let blob = Descriptor::new(media_type, bytes.len() as u64, digest);
    append(archive, &blob_path(&blob), 0o644, bytes).map(|()| blob)
}

impl Image {
    pub(crate) fn write(&self, sh: &Shell, build: &Build) -> Result<Written> {
        self.write_as(sh, "dev", &sh.create_dir("target/image")?, |name| build.program(name).cloned())
    }

    pub(crate) fn write_as(
        &self,
        sh: &Shell,
        version: &str,
        folder: &Path,
        find: impl Fn(&str) -> Result<PathBuf>,
    ) -> Result<Written> {
        ensure!(cfg!(target_os = "linux"), "an image needs Linux programs. On another system, use the Dockerfile");
        let mut layer = tar::Builder::new(Vec::new());
        for program in self.programs {
            append(&mut layer, program, 0o755, &std::fs::read(find(program)?)?)?;
        }
        for file in self.files {
            append(&mut layer, file.trim_start_matches('/'), 0o644, &sh.read_binary_file(file)?)?;
        }

        let path = folder.join(format!("{}.tar", self.name));
        let mut archive = tar::Builder::new(BufWriter::new(File::create(&path)?));
        let layer = append_blob(&mut archive, MediaType::ImageLayer, &layer.into_inner()?)?;
        let config = ImageConfigurationBuilder::default()
            .architecture(Arch::default())
            .os(Os::Linux)
            .config(ConfigBuilder::default().user(USER).entrypoint([format!("/{}", self.programs[0])]).build()?)
            .rootfs(RootFsBuilder::default().diff_ids([layer.digest().to_string()]).build()?)
            .build()?;
        let config = append_blob(&mut archive, MediaType::ImageConfig, &serde_json::to_vec(&config)?)?;
        let tag = format!("yanetes.local/{}:{version}", self.name);
        let docker = json!([{"Config": blob_path(&config), "RepoTags": [tag], "Layers": [blob_path(&layer)]}]);
        let id = layer.digest().to_string();

        let manifest =
            ImageManifestBuilder::default().schema_version(SCHEMA_VERSION).media_type(MediaType::ImageManifest);
        let manifest = serde_json::to_vec(&manifest.config(config).layers([layer]).build()?)?;
        let mut manifest = append_blob(&mut archive, MediaType::ImageManifest, &manifest)?;
        let names =
            [("io.containerd.image.name".into(), tag), ("org.opencontainers.image.ref.name".into(), version.into())];
        manifest.set_annotations(Some(names.into()));
        let index = ImageIndexBuilder::default().schema_version(SCHEMA_VERSION).manifests([manifest]).build()?;
        append(&mut archive, "index.json", 0o644, &serde_json::to_vec(&index)?)?;
        append(&mut archive, "manifest.json", 0o644, &serde_json::to_vec(&docker)?)?;
        append(&mut archive, "oci-layout", 0o644, br#"{"imageLayoutVersion":"1.0.0"}"#)?;
        archive.into_inner()?.flush()?;
        Ok(Written { archive: path, id })
    }
}

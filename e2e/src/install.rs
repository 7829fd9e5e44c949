//! The chart's installation, and turns at the cluster.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{RwLock, RwLockReadGuard, RwLockUpgradableReadGuard, RwLockWriteGuard};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::command::{Run, run, run_with};
use crate::operator;

pub const SYSTEM: &str = "yanetes-system";

static TURNS: RwLock<()> = RwLock::new(());
/// Scenarios mostly wait, so more of them are at work at once than there are cores.
static SEATS: Semaphore = Semaphore::const_new(6);
/// Whether somebody who had the cluster alone may have left the installation other than standard.
static DISTURBED: AtomicBool = AtomicBool::new(true);
/// Benchmarks clear this, since the meter would share their cores.
pub static WITH_METER: AtomicBool = AtomicBool::new(true);

/// Most scenarios share the cluster. One that disturbs the installation has it alone.
pub enum Turn {
    Shared(RwLockReadGuard<'static, ()>, Option<SemaphorePermit<'static>>),
    Alone(RwLockWriteGuard<'static, ()>),
}

/// The registry and the tag of the images, for a cluster that cannot be given an archive.
pub fn image(name: &str) -> (String, String) {
    let setting = |name, default: &str| std::env::var(name).unwrap_or_else(|_| default.into());
    (format!("{}/{name}", setting("YANETES_E2E_REGISTRY", "yanetes.local")), setting("YANETES_E2E_TAG", "dev"))
}

/// The release, the chart and its standard values, as Helm's arguments.
pub fn release() -> String {
    let (repository, tag) = image("yanetes");
    let id = std::env::var("YANETES_E2E_IMAGE_ID").unwrap_or_default();
    let meter = format!(
        "meter.enabled={},meter.volume.enabled=false,meter.unitMetrics=true",
        WITH_METER.load(Ordering::SeqCst)
    );
    let sizing = "sizing.minHistoryMinutes=1,sizing.presets.swift.small.cpu.request=70";
    format!(
        "yanetes helm/yanetes -n {SYSTEM} --set {meter},{sizing},image.repository={repository},scheduler.enabled=true,scheduler.replicas=1 --set-file meter.prices=examples/prices.csv --set-string image.tag={tag},podAnnotations.image={id},hiring.tank.image={}:{tag}",
        image("tank").0
    )
}

/// Installs or upgrades with the standard values and these arguments, and waits until the old replicas have gone.
pub fn helm(arguments: &str) -> Run {
    let helm = run(&format!("helm upgrade --install {} --reset-values --wait --timeout 2m {arguments}", release()));
    if helm.success {
        operator::settle();
    }
    helm
}

/// The chart's objects as a tool with no cluster renders them, with the standard values and these arguments.
pub fn rendered(arguments: &str) -> Vec<Value> {
    let manifests = run(&format!("helm template {} --kube-version 1.30.0 {arguments}", release())).ok();
    let objects = run_with("kubectl patch --local -f - --type merge -p {} -o json", manifests).ok();
    serde_json::Deserializer::from_str(&objects)
        .into_iter()
        .map(|object| object.expect("kubectl prints JSON"))
        .collect()
}

fn restore() {
    static NAMESPACE: Once = Once::new();
    NAMESPACE.call_once(|| {
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        run_with(
            "kubectl apply -f -",
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": SYSTEM, "labels": labels}}),
        )
        .ok();
    });
    // Helm 4 will not take back a field that kubectl has changed unless it is told to.
    let force = if run("helm version --short").ok().starts_with("v3") { "" } else { "--force-conflicts" };
    helm(force).ok();
    // After a scenario that left no replica, the Service leads to the new ones a moment after they are Ready.
    let metadata = json!({"name": "yanetes-probe", "labels": {"yanetes.io/probe": "installed"}});
    let probe = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata});
    crate::eventually("the webhooks answer", || {
        let answer = run_with(&format!("kubectl -n {SYSTEM} create --dry-run=server -f -"), &probe).stderr;
        if answer.contains("the probe reached the webhook") { Ok(()) } else { Err(answer) }
    });
}

impl Turn {
    pub fn shared() -> Self {
        Self::Shared(Self::undisturbed(), Some(Self::seat()))
    }

    pub fn patient() -> Self {
        Self::Shared(Self::undisturbed(), None)
    }

    fn seat() -> SemaphorePermit<'static> {
        loop {
            match SEATS.try_acquire() {
                Ok(seat) => return seat,
                Err(_) => std::thread::sleep(std::time::Duration::from_millis(50)),
            }
        }
    }

    fn undisturbed() -> RwLockReadGuard<'static, ()> {
        // Only one may look at a time. A second that asked for the cluster alone would wait for the patient
        // scenarios, and all others behind it.
        let looking = TURNS.upgradable_read();
        if !DISTURBED.load(Ordering::SeqCst) {
            return RwLockUpgradableReadGuard::downgrade(looking);
        }
        RwLockWriteGuard::downgrade(Self::standard(RwLockUpgradableReadGuard::upgrade(looking)))
    }

    pub fn alone() -> Self {
        let alone = Self::standard(TURNS.write());
        DISTURBED.store(true, Ordering::SeqCst);
        Self::Alone(alone)
    }

    fn standard(alone: RwLockWriteGuard<'static, ()>) -> RwLockWriteGuard<'static, ()> {
        if DISTURBED.load(Ordering::SeqCst) {
            restore();
            DISTURBED.store(false, Ordering::SeqCst);
        }
        alone
    }
}

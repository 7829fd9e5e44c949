//! What the exercise asks a pod for. The host is never part of it: that is always the pod's own IP.

use std::fmt;

use crds::names::annotation::{INTERVIEW_CONTAINER, INTERVIEW_PATH, INTERVIEW_PORT, INTERVIEW_PROTOCOL};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::object::DEFAULT_CONTAINER;
use crate::pod::{Container, Header, Pod, Port, ProbeAction};
use crate::text::{line, quoted};

/// Proxies whose injectors run before us and put them first.
const MESH_PROXIES: [&str; 2] = ["istio-proxy", "linkerd-proxy"];
const NOT_IN_A_PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');
/// For the path and the headers together, which every replica holds for every candidate.
const MAX_REQUEST_BYTES: usize = 8192;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Http,
    Https,
    Tcp,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub protocol: Protocol,
    pub port: u16,
    /// Starts with a slash, and is fit for a request line.
    pub path: String,
    pub headers: Vec<Header>,
    /// Whether this is only the default, which neither a probe nor an annotation vouches for.
    pub guessed: bool,
}

/// The text with a leading slash, and fit for a request line.
pub fn request_path(text: &str) -> String {
    format!("/{}", utf8_percent_encode(text.strip_prefix('/').unwrap_or(text), NOT_IN_A_PATH))
}

fn probe(container: &Container) -> Option<(Protocol, &ProbeAction)> {
    let probe = container.readiness_probe.as_ref()?;
    match &probe.http_get {
        Some(get) => Some((if get.scheme == "HTTPS" { Protocol::Https } else { Protocol::Http }, get)),
        None => Some((Protocol::Tcp, probe.tcp_socket.as_ref().or(probe.grpc.as_ref())?)),
    }
}

fn first_tcp_port(container: &Container) -> Option<&Port> {
    container.ports.iter().find(|port| port.protocol.as_deref().is_none_or(|protocol| protocol == "TCP"))
}

/// The container that is interviewed: the one named, or else the first that has a probe or a port.
pub(crate) fn application(pod: &Pod) -> Result<Option<&Container>, String> {
    let containers = &pod.spec.containers;
    let named = |name: &str| containers.iter().find(|container| container.name == name);
    if let Some(name) = pod.metadata.annotation(INTERVIEW_CONTAINER) {
        return named(name)
            .map(Some)
            .ok_or_else(|| format!("{INTERVIEW_CONTAINER} is {}, which is no container", quoted(name)));
    }
    let default = pod.metadata.annotation(DEFAULT_CONTAINER).and_then(named);
    let mut own = default.into_iter().chain(containers.iter().filter(|c| !MESH_PROXIES.contains(&c.name.as_str())));
    let first = own.clone().next();
    Ok(own.find(|container| probe(container).is_some() || first_tcp_port(container).is_some()).or(first))
}

impl Target {
    pub fn of(pod: &Pod) -> Result<Option<Self>, String> {
        let Some(container) = application(pod)? else { return Ok(None) };
        let annotation = |key| pod.metadata.annotation(key).map(str::trim);
        let probe = probe(container);
        let path = annotation(INTERVIEW_PATH);
        let protocol = match annotation(INTERVIEW_PROTOCOL).map(str::to_ascii_lowercase).as_deref() {
            Some("http") => Protocol::Http,
            Some("https") => Protocol::Https,
            Some("tcp") => Protocol::Tcp,
            Some(other) => return Err(format!("{INTERVIEW_PROTOCOL} is {}, not http, https or tcp", quoted(other))),
            None => probe.map(|(p, _)| p).filter(|p| *p != Protocol::Tcp || path.is_none()).unwrap_or(Protocol::Http),
        };

        let number = |port: i32| u16::try_from(port).ok().filter(|port| *port != 0);
        let resolve = |text: &str| {
            let mut ports = [container].into_iter().chain(&pod.spec.containers).flat_map(|c| &c.ports);
            number(
                text.parse()
                    .ok()
                    .or_else(|| Some(ports.find(|p| p.name == text && !text.is_empty())?.container_port))?,
            )
        };
        let port = match (annotation(INTERVIEW_PORT), probe.map(|(_, action)| &action.port)) {
            (Some(text), _) => Some(
                resolve(text)
                    .ok_or_else(|| format!("{INTERVIEW_PORT} is {}, not a port's number or name", quoted(text)))?,
            ),
            (None, Some(IntOrString::Int(port))) => number(*port),
            (None, Some(IntOrString::String(name))) => resolve(name),
            (None, None) => first_tcp_port(container).and_then(|port| number(port.container_port)),
        };

        let guessed = probe.is_none() && path.is_none() && annotation(INTERVIEW_PROTOCOL).is_none();
        let path = path.or(probe.map(|(_, action)| action.path.as_str())).unwrap_or_default();
        let headers = probe.map(|(_, action)| action.http_headers.as_slice()).unwrap_or_default();
        if path.len() + headers.iter().map(|h| h.name.len() + h.value.len() + 4).sum::<usize>() > MAX_REQUEST_BYTES {
            return Err(format!("the interview's path and its probe's headers are over {MAX_REQUEST_BYTES} bytes"));
        }
        Ok(port.filter(|_| !pod.spec.host_network).map(|port| Self {
            protocol,
            port,
            path: request_path(path),
            headers: headers.to_vec(),
            guessed,
        }))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.protocol {
            Protocol::Http => write!(f, "GET {} on port {}", line(&self.path, 100), self.port),
            Protocol::Https => write!(f, "GET {} over TLS on port {}", line(&self.path, 100), self.port),
            Protocol::Tcp => write!(f, "Connecting to port {}", self.port),
        }
    }
}

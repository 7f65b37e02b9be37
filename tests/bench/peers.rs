//! The proxies that are measured in the same run. They store nothing.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use bucketsieve_tests::{Process, events::with, free_ports, repository};
use serde_json::json;
use tempfile::TempDir;

/// What the example `pick` does.
const SCRIPT: &str = "
function pick(request) {
  const s3 = JSON.parse(request.requestText).Records[0].s3, bucket = s3.bucket, object = s3.object;
  if (object.size < 1000) return request.return(204);
  const body = JSON.stringify({bucket: bucket.name, key: object.key, size: object.size});
  request.subrequest('/hook', {method: 'POST', body}, reply => request.return(reply.status));
}
export default {pick};";

pub struct Peer {
    pub address: String,
    process: Process,
    _dir: TempDir,
}

fn output(command: &mut Command) -> String {
    let done = command.output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    str::from_utf8(&done.stdout).unwrap().trim().to_owned()
}

pub fn has_envoy() -> bool {
    Command::new("envoy").arg("--version").output().is_ok()
}

fn envoy_filter() -> PathBuf {
    let bin = Path::new(&output(Command::new(repository().join("scripts/install-env")).arg("guest-rust"))).join("bin");
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join("envoy-filter");
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    let mut cargo = Command::new(bin.join("cargo"));
    cargo.current_dir(repository().join("tests/bench/envoy-filter")).env("PATH", path).env("RUSTC", bin.join("rustc"));
    cargo.args(["build", "--locked", "--release", "--target", "wasm32-unknown-unknown", "--target-dir"]).arg(&built);
    output(&mut cargo);
    built.join("wasm32-unknown-unknown/release/envoy_filter.wasm")
}

impl Peer {
    /// Debian's nginx, which filters with njs.
    pub async fn nginx(port: u16) -> Self {
        let root =
            output(Command::new(repository().join("scripts/install-deb")).args(["nginx", "libnginx-mod-http-js"]));
        let dir = tempfile::tempdir().unwrap();
        let address = format!("127.0.0.1:{}", free_ports());
        let temporary =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|name| format!("{name}_temp_path t;")).concat();
        let workers = std::thread::available_parallelism().unwrap();
        let config = format!(
            "load_module {root}/usr/lib/nginx/modules/ngx_http_js_module.so;
             daemon off; worker_processes {workers}; pid pid; error_log stderr; events {{}}
             http {{
               access_log off; client_body_buffer_size 1m; keepalive_requests 1000000; {temporary}
               js_import pick.js;
               upstream hook {{ server 127.0.0.1:{port}; keepalive 64; }}
               server {{
                 listen {address} reuseport;
                 location / {{ js_content pick.pick; }}
                 location /hook {{ internal; proxy_http_version 1.1; proxy_set_header Connection ''; proxy_pass http://hook; }}
               }}
             }}"
        );
        std::fs::write(dir.path().join("nginx.conf"), config).unwrap();
        std::fs::write(dir.path().join("pick.js"), SCRIPT).unwrap();
        let mut command = Command::new(Path::new(&root).join("usr/sbin/nginx"));
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(dir.path());
        let mut process = Process::spawn(&mut command, &dir.path().join("log"));
        process
            .wait_until("nginx has its workers", async |process| children(process.pid()).len() == workers.get())
            .await;
        Self { address, process, _dir: dir }
    }

    /// The Envoy on the PATH, which filters with WebAssembly.
    pub async fn envoy(port: u16) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let own_port = free_ports();
        let at = |port: u16| json!({"socket_address": {"address": "127.0.0.1", "port_value": port}});
        let filter = |kind: &str, settings| {
            let kind = json!({"@type": format!("type.googleapis.com/envoy.extensions.filters.{kind}")});
            json!({"name": "filter", "typed_config": with(kind, settings)})
        };
        let vm = json!({"runtime": "envoy.wasm.runtime.v8", "code": {"local": {"filename": envoy_filter()}}});
        let route = json!({"match": {"prefix": "/"}, "route": {"cluster": "hook"}});
        let http = json!({
            "stat_prefix": "bench",
            "generate_request_id": false,
            "route_config": {"virtual_hosts": [{"name": "all", "domains": ["*"], "routes": [route]}]},
            "http_filters": [
                filter("http.wasm.v3.Wasm", json!({"config": {"vm_config": vm, "allow_on_headers_stop_iteration": true}})),
                filter("http.router.v3.Router", json!({"dynamic_stats": false})),
            ],
        });
        let chain = json!({"filters": [filter("network.http_connection_manager.v3.HttpConnectionManager", http)]});
        let hook =
            json!({"cluster_name": "hook", "endpoints": [{"lb_endpoints": [{"endpoint": {"address": at(port)}}]}]});
        let config = json!({"static_resources": {
            "listeners": [{"address": at(own_port), "filter_chains": [chain]}],
            "clusters": [{"name": "hook", "load_assignment": hook}],
        }});
        let mut command = Command::new("envoy");
        command.args(["--disable-hot-restart", "--config-yaml", &config.to_string()]);
        let mut process = Process::spawn(&mut command, &dir.path().join("log"));
        process.wait_until("Envoy has its workers", async |process| process.log().contains("starting workers")).await;
        Self { address: format!("127.0.0.1:{own_port}"), process, _dir: dir }
    }

    pub fn pids(&self) -> Vec<u32> {
        [children(self.process.pid()), vec![self.process.pid()]].concat()
    }
}

fn children(parent: u32) -> Vec<u32> {
    let is_child = |pid: &u32| {
        std::fs::read_to_string(format!("/proc/{pid}/status"))
            .is_ok_and(|status| status.contains(&format!("PPid:\t{parent}\n")))
    };
    std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .filter(is_child)
        .collect()
}

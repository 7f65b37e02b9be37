//! The proxy that is measured in the same run.

use std::{path::Path, process::Command};

use bucketsieve_tests::{Process, free_ports, repository};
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

/// Debian's nginx, which filters with njs and stores nothing.
pub struct Nginx {
    pub address: String,
    process: Process,
    _dir: TempDir,
}

impl Nginx {
    pub async fn to(port: u16) -> Self {
        let installed = Command::new(repository().join("scripts/install-deb"))
            .args(["nginx", "libnginx-mod-http-js"])
            .output()
            .unwrap();
        assert!(installed.status.success(), "{}", String::from_utf8_lossy(&installed.stderr));
        let root = str::from_utf8(&installed.stdout).unwrap().trim();
        let (dir, address) = (tempfile::tempdir().unwrap(), format!("127.0.0.1:{}", free_ports()));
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
        let mut command = Command::new(Path::new(root).join("usr/sbin/nginx"));
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(dir.path());
        let mut process = Process::spawn(&mut command, &dir.path().join("log"));
        process
            .wait_until("nginx has its workers", async |process| children(process.pid()).len() == workers.get())
            .await;
        Self { address, process, _dir: dir }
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

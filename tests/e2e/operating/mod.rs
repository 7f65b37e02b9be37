//! A provider's day: changing one setting, keys, the audit log, billing, and secrets from files.

mod audit;
mod config;
mod keys;
mod settings;
mod usage;

use bucketsieve_tests::{ADMIN_TOKEN, Server, Shell};

fn admin_shell(server: &Server) -> Shell {
    let mut shell = Shell::default();
    shell.export("URL", &server.admin.url);
    shell.export("TOKEN", ADMIN_TOKEN);
    shell
}

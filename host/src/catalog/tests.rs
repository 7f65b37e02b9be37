//! Documents that are whole and yet do not load, as when a release validates more strictly than the one before.

use serde_json::json;

use super::*;
use crate::{
    api::TenantSpec,
    storage::{Change, Document},
};

fn keyring() -> Keyring {
    Keyring::parse(&Keyring::generate()).unwrap()
}

fn settings(name: &str) -> Change {
    Tenant::put(&name.parse().unwrap(), TenantSpec::default(), Vec::new())
}

fn target(sealed: &str) -> Change {
    let body = json!({"saved_at": "2030-01-01T00:00:00Z", "paused": false, "settings": sealed});
    SavedTarget::put(&"out".parse().unwrap(), &body)
}

#[test]
fn what_a_write_refuses_is_marked_once_it_is_stored() {
    let catalog = Catalog::new(Arc::default());
    let keyring = keyring();
    let tenant = catalog.load(TenantId(1), &[settings("acme")], &keyring);
    let unknown = [target(&keyring.seal("1/target/out", br#"{"kind": "pigeon"}"#))];
    assert!(tenant.after(&unknown, &keyring).is_err());

    let tenant = tenant.after_stored(&unknown, &keyring);
    let broken = tenant.broken.get("target", "out").unwrap();
    assert!(broken.cause.contains("pigeon"), "{}", broken.cause);
    assert_eq!(broken.sealed_by, Some(keyring.current()));
    assert!(tenant.is_paused(&"out".parse().unwrap()) && tenant.check_keys().is_ok());
}

#[test]
fn a_missing_key_is_an_error_but_a_damaged_secret_is_not() {
    let catalog = Catalog::new(Arc::default());
    let ours = keyring();
    let load = |sealed: &str| catalog.load(TenantId(1), &[settings("acme"), target(sealed)], &ours);
    assert!(load(&keyring().seal("1/target/out", b"{}")).check_keys().is_err());
    for damaged in [&ours.seal("elsewhere", b"{}"), "not base64"] {
        let tenant = load(damaged);
        assert!(tenant.check_keys().is_ok() && tenant.is_target_broken("out"));
    }
}

#[test]
fn a_damaged_name_does_not_take_the_place_of_another_tenant() {
    let catalog = Catalog::new(Arc::default());
    let keyring = keyring();
    catalog.publish(catalog.load(TenantId(1), &[settings("acme")], &keyring));
    let damaged = Document { kind: "tenant".to_owned(), name: "acme".to_owned(), body: String::new() };
    let tenant = catalog.publish(catalog.load(TenantId(2), &[Change::Put(damaged)], &keyring));
    assert_eq!((&*tenant.name, tenant.spec.suspended), ("broken-2", true));
    assert_eq!(catalog.tenant("acme").unwrap().id, TenantId(1));
}

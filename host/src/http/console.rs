//! The console at `/ui/`: the files of `host/console/`, as they are.

use std::sync::Arc;

use axum::{
    Router,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};

use super::Services;
use crate::digest::Digest;

/// Only its own files and this server's API. Trusted Types make the browser refuse any text as markup or code.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! embedded {
    ($($path:literal,)*) => {
        &[$(($path, include_str!(concat!("../../console/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = embedded! {
    "address.js", "api.js", "frame.js", "icon.svg", "index.html", "json.js", "leaving.js", "main.js", "new-tab.js",
    "routes.js", "session.js", "sign-in.js", "storage.js", "waiting.js",
    "pages/alert-form.js", "pages/alerts.js", "pages/audit.js", "pages/claims.js", "pages/dead-letter-actions.js",
    "pages/dead-letters.js", "pages/erase.js", "pages/events.js", "pages/health.js", "pages/key-dialogs.js",
    "pages/keys.js", "pages/kind-form.js", "pages/kind-settings.js", "pages/limits.js", "pages/listen.js",
    "pages/live.js", "pages/module-uses.js", "pages/modules.js", "pages/overview-health.js", "pages/overview.js",
    "pages/replayed.js", "pages/rule-figures.js", "pages/rule-matches.js", "pages/rule-state.js", "pages/rules.js",
    "pages/source-card.js", "pages/source-kinds.js", "pages/source-setup.js", "pages/source-steps.js",
    "pages/source-store.js", "pages/source-subscriptions.js", "pages/sources.js", "pages/stored-secrets.js",
    "pages/suspension.js", "pages/sync-form.js", "pages/sync-progress.js", "pages/target-actions.js",
    "pages/target-backlog.js", "pages/target-card.js", "pages/target-form.js", "pages/target-grants.js",
    "pages/target-headers.js", "pages/target-kinds.js", "pages/target-queue.js", "pages/target-state.js",
    "pages/target-test.js", "pages/targets.js", "pages/tenant-changes.js", "pages/tenant-form.js", "pages/tenants.js",
    "pages/throughput.js", "pages/timeline.js", "pages/usage-charts.js", "pages/usage-period.js", "pages/usage.js",
    "styles/base.css", "styles/code.css", "styles/controls.css", "styles/frame.css", "styles/operator.css",
    "styles/pages.css", "styles/parts.css", "styles/workbench.css",
    "ui/amount.js", "ui/broken.js", "ui/busy.js", "ui/cards.js", "ui/chart.js", "ui/chips.js", "ui/code.js",
    "ui/controls.js", "ui/dialog.js", "ui/dom.js", "ui/drop.js", "ui/editor.js", "ui/field.js", "ui/form.js",
    "ui/format.js", "ui/icons.js", "ui/list.js", "ui/open-dialogs.js", "ui/paged.js", "ui/parts.js", "ui/poll.js",
    "ui/position.js", "ui/search.js", "ui/theme.js", "ui/units.js", "ui/warnings.js",
    "workbench/activity.js", "workbench/blame.js", "workbench/cards.js", "workbench/comparison.js",
    "workbench/condition-controls.js", "workbench/conditions.js", "workbench/conflict.js", "workbench/deliver.js",
    "workbench/diff.js", "workbench/draft.js", "workbench/files.js", "workbench/filter.js", "workbench/filters.js",
    "workbench/input.js", "workbench/kept.js", "workbench/merge.js", "workbench/module-controls.js",
    "workbench/notices.js", "workbench/page.js", "workbench/params.js", "workbench/recent.js", "workbench/result.js",
    "workbench/revisions.js", "workbench/samples.js", "workbench/save.js", "workbench/saving.js",
    "workbench/secrets.js", "workbench/spec.js", "workbench/trial.js", "workbench/watch.js",
};

pub fn router(frame_ancestors: &[String]) -> Router<Arc<Services>> {
    let ancestors = if frame_ancestors.is_empty() { "'none'".to_owned() } else { frame_ancestors.join(" ") };
    let policy = format!("{POLICY}; frame-ancestors {ancestors}");
    // Relative, so that it holds behind a proxy that adds a prefix.
    let router = Router::new().route("/ui", get(async || Redirect::temporary("ui/")));
    FILES.iter().fold(router, |router, &(path, text)| {
        let etag = format!("\"{}\"", Digest::of(text.as_bytes()).short());
        let route = format!("/ui/{}", path.trim_end_matches("index.html"));
        let policy = policy.clone();
        router.route(&route, get(async move |request: HeaderMap| answer(path, text, &etag, &policy, &request)))
    })
}

fn answer(path: &str, text: &'static str, etag: &str, policy: &str, request: &HeaderMap) -> Response {
    let headers = [
        (header::CONTENT_TYPE, media_type(path)),
        (header::ETAG, etag),
        // The browser asks each time, so it never mixes the files of two releases.
        (header::CACHE_CONTROL, "no-cache"),
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    let known = request.get(header::IF_NONE_MATCH).and_then(|tags| tags.to_str().ok());
    if known.is_some_and(|tags| tags.contains(etag)) {
        return (StatusCode::NOT_MODIFIED, headers).into_response();
    }
    (headers, text).into_response()
}

fn media_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    }
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeSet, path::Path};

    use super::FILES;

    #[test]
    fn every_file_but_the_types_is_embedded() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("console");
        let mut left = vec![root.clone()];
        let mut found = BTreeSet::new();
        while let Some(path) = left.pop() {
            match path.read_dir() {
                Ok(entries) => left.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => _ = found.insert(path),
            }
        }
        let embedded = FILES.iter().map(|(path, _)| *path).chain(["generated.d.ts", "types.d.ts"]);
        assert_eq!(found, embedded.map(|path| root.join(path)).collect());
    }
}

//! Saving rules and modules.

use bucketsieve_tests::{
    Receiver, Server, assert_mentions,
    events::{delete, put, with},
    guests,
};
use serde_json::json;

#[tokio::test]
async fn a_wrong_name_is_refused_with_its_field_and_the_nearest_right_one() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.upload("thumbs", guests::filter("(call $keep)")).await.ok();
    tenant.route(Receiver::closed().target(), json!([])).await;
    for (fields, field, nearest) in [
        (json!({"sufix": ".jpg"}), "sufix", "suffix"),
        (json!({"events": ["put", "s3:ObjectCreated:Putt"]}), "events[1]", "s3:ObjectCreated:Put"),
        (json!({"target": "uot"}), "target", "out"),
        (json!({"source": "mineo"}), "source[0]", "minio"),
        (json!({"on_error": "dead-letter"}), "on_error", "dead_letter"),
        (json!({"size": {"mni": 1}}), "size.mni", "min"),
        (json!({"filters": [{"module": "thumb"}]}), "filters[0].module", "thumbs"),
        (json!({"filters": [{"module": "thumbs@2"}]}), "filters[0].module", "thumbs@1"),
        (json!({"filters": [{"module": "redact"}]}), "filters[0].module", "builtin:redact"),
        (json!({"filters": [{"module": "thumbs", "param": {}}]}), "filters[0].param", "params"),
    ] {
        let problem = tenant.rule("wrong", fields).await.refused(422, &[&format!("did you mean `{nearest}`?")]);
        assert_eq!(problem["field"], field);
    }
    tenant.put("/rules/wrong", json!({"target": "out"})).await.refused(422, &["bucket: this field is required"]);
    tenant
        .rule("wrong", json!({"filters": vec![json!({"module": "thumbs"}); 9]}))
        .await
        .refused(422, &["filters_per_rule"]);
    let large = json!({"filters": [{"module": "thumbs", "params": "x".repeat(70_000)}]});
    tenant.rule("wrong", large).await.refused(422, &["params_bytes"]);
    tenant.get("/rules/wrong").await.refused(404, &[]);
}

#[tokio::test]
async fn a_rule_is_normalised_and_live_at_once() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.put("/targets/out", hook.target()).await.ok();
    tenant.send([put("before.jpg")]).await;
    let saved = tenant
        .rule("r", json!({"events": ["put", "ObjectCreated:*"], "suffix": ".jpg", "source": "native"}))
        .await
        .ok();
    assert_eq!(
        (&saved["events"], &saved["suffix"], &saved["revision"]),
        (&json!(["s3:ObjectCreated:*"]), &json!([".jpg"]), &json!(1))
    );

    tenant
        .send([put("during.jpg"), put("a.png"), delete("a.jpg"), with(put("a.jpg"), json!({"bucket": "other"}))])
        .await;
    tenant.minio.ingest(bucketsieve_tests::events::minio("other-source.jpg", 1)).await.ok();
    tenant.rule("r", json!({"enabled": false})).await.ok();
    tenant.send([put("after.jpg")]).await;
    tenant.drained("out").await;
    assert_eq!(hook.keys(), ["photos/during.jpg"]);
}

#[tokio::test]
async fn saving_pins_the_version_and_makes_a_revision() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let upload = async |text: &str| tenant.upload("say", guests::emitting(text)).await.ok()["version"].take();
    let save =
        async |module: &str| tenant.rule("all", json!({"filters": [{"module": module}]})).await.ok()["revision"].take();
    let says = async || tenant.dry_run(put("a")).await["message"]["body"].take();
    tenant.put("/targets/out", Receiver::closed().target()).await.ok();

    assert_eq!([upload("one").await, upload("one").await, save("say").await, save("say").await], [1; 4]);
    assert_eq!((upload("two").await, says().await), (json!(2), json!("one")));
    assert_eq!((save("say").await, says().await), (json!(2), json!("two")));
    assert_eq!((save("say@1").await, says().await), (json!(3), json!("one")));
    let revisions = tenant.get("/rules/all/revisions").await.ok();
    assert_eq!(
        [0, 1, 2].map(|index| revisions["items"][index]["filters"][0]["module"].clone()),
        ["say@1", "say@2", "say@1"]
    );

    for version in 3..=13 {
        upload(&version.to_string()).await;
    }
    let versions = tenant.get("/modules/say/versions").await.ok();
    let kept: Vec<_> = versions["items"].as_array().unwrap().iter().map(|item| item["version"].clone()).collect();
    assert_eq!(kept, [13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 1], "the newest ten, and the pinned one");
}

#[tokio::test]
async fn what_a_rule_uses_cannot_be_deleted() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.upload("keep", guests::filter("(call $keep)")).await.ok();
    tenant.put("/targets/out", Receiver::closed().target()).await.ok();
    tenant.rule("user", json!({"source": "minio", "filters": [{"module": "keep"}]})).await.ok();
    let used = ["/targets/out", "/modules/keep", "/sources/minio"];
    for path in used {
        tenant.delete(path).await.refused(409, &["`user`"]);
    }
    for path in ["/rules/user"].iter().chain(&used) {
        assert_eq!((tenant.delete(path).await.status, tenant.get(path).await.status), (204, 404));
    }
}

#[tokio::test]
async fn tags_match_like_metadata_but_their_names_are_exact() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.put("/targets/out", Receiver::closed().target()).await.ok();
    tenant.rule("all", json!({"tags": {"stage": ["raw", "done"]}})).await.ok();
    for (tags, outcome) in [
        (json!({"stage": "done", "a": "b"}), "deliver"),
        (json!({"Stage": "raw"}), "no_match"),
        (json!({}), "no_match"),
    ] {
        assert_eq!(tenant.dry_run(with(put("a"), json!({"tags": tags}))).await["outcome"], outcome, "{tags}");
    }
    assert_eq!(tenant.dry_run(put("a")).await["reason_code"], "tags");
}

#[tokio::test]
async fn a_rule_that_means_something_else_has_a_warning() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.put("/targets/out", Receiver::closed().target()).await.ok();
    let broker = json!({"kind": "amqp", "url": "amqp://127.0.0.1:9", "exchange": "e", "routing_key": "a.{route}"});
    tenant.put("/targets/broker", broker).await.ok();
    tenant
        .put("/targets/rows", json!({"kind": "redis", "url": "redis://127.0.0.1:9", "key": "k", "format": "namespace"}))
        .await
        .ok();
    tenant.put("/sources/cloud", json!({"kind": "aws"})).await.ok();
    let jq = |mode: &str| json!([{"module": "builtin:jq", "params": {"program": "true", "mode": mode}}]);
    for (fields, warning) in [
        (json!({"exclude": "thumbs/"}), Some("did you mean `thumbs/**`?")),
        (json!({"exclude": "thumbs"}), Some("did you mean `thumbs/**`?")),
        (json!({"glob": "img/"}), Some("did you mean `img/**`?")),
        (json!({"exclude": "*.tmp"}), Some("did you mean `**/*.tmp`?")),
        (json!({"glob": ["img/*.jpg", "**/*.tmp", "index.html"]}), None),
        (json!({"metadata": {"customer": null}}), Some("any value meets it")),
        (json!({"metadata": {"customer": ""}}), Some("only a blank value")),
        (
            json!({"events": "delete", "size": {"min": 1}}),
            Some("size: can never be met, since the rule's events are removals"),
        ),
        (json!({"events": "delete", "size": {"min": 1}, "target": "rows"}), None),
        (json!({"events": "bucket-creation", "prefix": "a"}), Some("have no object")),
        (json!({"source": "cloud", "content_type": "image/*"}), Some("the kind `aws` does not report it")),
        (json!({"content_type": "image/*"}), None),
        (json!({"target": "broker", "filters": jq("emit")}), Some("`{route}`, which no filter of this rule can set")),
        (json!({"target": "broker", "filters": jq("message")}), None),
    ] {
        let saved = tenant.rule("r", fields.clone()).await.ok();
        assert_eq!(saved["warnings"].as_array().map(Vec::len), warning.map(|_| 1), "{fields}: {saved}");
        warning.into_iter().for_each(|warning| assert_mentions(&saved["warnings"][0], &[warning]));
        assert_eq!(tenant.get("/rules/r").await.ok(), saved);
    }
}

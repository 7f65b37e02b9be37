use bucketsieve_tests::{
    Server, assert_mentions,
    events::{in_bucket, put},
};
use serde_json::json;

use super::{ARN, CREDENTIAL, Clients, acme, listeners};
use crate::notifications::amend;

async fn server(region: &str) -> Server {
    Server::start_with(tempfile::tempdir().unwrap(), &format!("domain = 's3.test'\nregion = '{region}'")).await
}

async fn both_styles(server: &Server) -> [Clients; 2] {
    [Clients::path_style(&server.admin.url).await, Clients::virtual_style(server).await]
}

#[tokio::test]
async fn mc_adds_lists_and_removes_without_touching_other_rules() {
    let server = server("").await;
    let (tenant, hook) = acme(&server).await;
    tenant.rule("ours", json!({"prefix": "ours/"})).await.ok();
    for (round, clients) in both_styles(&server).await.iter().enumerate() {
        let event = async |verb: &str, more: &[&str]| clients.mc(&[&["event", verb, "s/photos"], more].concat()).await;
        let images = [ARN, "--event", "put", "--prefix", "img/"];
        let logs = [ARN, "--event", "put,delete", "--suffix", ".l?g"];
        event("add", &images).await.unwrap();
        let filter = json!([{"module": "builtin:jq", "params": {"program": "{Key: \"filtered\"}"}}]);
        let filtered = amend(&tenant, "img/", json!({"filters": filter})).await;
        event("add", &logs).await.unwrap();
        assert_mentions(event("add", &images).await.unwrap_err(), &["overlapping"]);
        event("add", &[&images[..], &["--ignore-existing"]].concat()).await.unwrap();
        assert_mentions(event("add", &["arn:minio:sqs::out:amqp"]).await.unwrap_err(), &["unknown ARN"]);
        let listed = event("ls", &[]).await.unwrap();
        assert_mentions(&listed, &[ARN, "prefix=\"img/\"", "suffix=\".l?g\""]);
        assert_eq!(listed.lines().count(), 2);

        event("rm", &logs).await.unwrap();
        assert_eq!(tenant.get(&filtered).await.ok()["filters"], filter);
        tenant.send(["a.log", "img/a"].map(put)).await;
        tenant.drained("out").await;
        assert_eq!(hook.keys()[round..], ["filtered"]);
        event("rm", &["--force"]).await.unwrap();
        let left = tenant.items("/rules").await;
        assert_eq!((left.len(), &left[0]["name"], &left[0]["revision"]), (1, &json!("ours"), &json!(1)));
        assert_mentions(
            clients.mc(&["alias", "set", "x", &clients.url, CREDENTIAL[0], "wrong-secret"]).await.unwrap_err(),
            &["signature"],
        );
    }
}

#[tokio::test]
async fn aws_cli_boto3_and_minio_py_configure_a_bucket() {
    let server = server("eu-west-1").await;
    acme(&server).await;
    let in_region = "arn:minio:sqs:eu-west-1:out:webhook";
    let queues = |arn: &str, name: &str| {
        let filter = json!({"Key": {"FilterRules": [{"Name": name, "Value": "a <b>/"}]}});
        json!({"QueueConfigurations": [{"Id": "one", "QueueArn": arn, "Events": ["s3:ObjectCreated:Put"], "Filter": filter}]})
    };
    let set = |configuration| json!(["put_bucket_notification_configuration", {"Bucket": "photos", "NotificationConfiguration": configuration}]);
    let other = |kind: &str, field: &str| set(json!({kind: [{field: ARN, "Events": ["s3:ObjectCreated:*"]}]}));
    let bucket = json!({"Bucket": "photos"});
    for clients in both_styles(&server).await {
        let calls = json!([
            set(queues(ARN, "Prefix")),
            other("TopicConfigurations", "TopicArn"),
            other("LambdaFunctionConfigurations", "LambdaFunctionArn"),
            set(queues("arn:minio:sqs:us-east-1:out:webhook", "prefix")),
            ["get_bucket_notification_configuration", bucket],
            ["get_bucket_location", bucket],
            ["list_objects_v2", bucket],
        ]);
        let refused = ["UnsupportedNotification", "UnsupportedNotification", "InvalidArgument"].map(|code| json!(code));
        let read = [queues(in_region, "prefix"), json!({"LocationConstraint": "eu-west-1"}), json!("NotImplemented")];
        assert_eq!(clients.python("boto3", calls).await, [&[json!({})][..], &refused, &read].concat());

        let aws = async |verb: &str, more: &[&str]| {
            clients
                .aws(
                    &[&["s3api", &format!("{verb}-bucket-notification-configuration"), "--bucket", "photos"], more]
                        .concat(),
                )
                .await
                .unwrap()
        };
        aws("put", &["--notification-configuration", &queues(in_region, "SUFFIX").to_string()]).await;
        assert_eq!(aws("get", &[]).await.parse::<serde_json::Value>().unwrap(), queues(in_region, "suffix"));

        let shown = [json!(["py", in_region, ["s3:ObjectRemoved:*"], "é &/"]), json!([])];
        assert_eq!(clients.python("minio-configure", json!(ARN)).await, shown);
    }
}

#[tokio::test]
async fn mc_watch_and_minio_py_listen_to_one_bucket_or_all() {
    let server = server("eu-west-1").await;
    let (tenant, _) = acme(&server).await;
    let other = server.tenant_with("other", json!({})).await;
    let mut of_one = Vec::new();
    let mut of_all = Vec::new();
    let styles = both_styles(&server).await;
    for clients in &styles {
        of_one.push(clients.spawn(clients.command("servers", "mc", &["watch", "s/photos", "--prefix", "img/"])));
        of_one.push(clients.spawn(clients.python_command("minio-listen", &json!("photos"))));
        of_all.push(clients.spawn(clients.command("servers", "mc", &["watch", "s"])));
        of_all.push(clients.spawn(clients.python_command("minio-listen", &json!(null))));
    }
    listeners(&server, 8).await;
    other.send([put("img/theirs")]).await;
    tenant.send([in_bucket("logs", put("img/elsewhere")), put("img/a b+é.jpg")]).await;
    for (processes, everywhere) in [(of_one, false), (of_all, true)] {
        for mut process in processes {
            process.wait_until("the event", async |process| process.log().contains("img/a b+é.jpg")).await;
            assert_eq!((process.log().contains("elsewhere"), process.log().contains("theirs")), (everywhere, false));
        }
    }
}

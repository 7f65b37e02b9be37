use bucketsieve_tests::Api;
use serde_json::json;

use super::{Sieve, s3, upload};

#[tokio::test]
async fn a_filers_events_become_those_of_objects() {
    let sieve = Sieve::start().await;
    let weed = sieve.seaweedfs().await;
    let tags = json!({"Tagging": {"TagSet": [{"Key": "a", "Value": "b"}]}});
    let begun = weed
        .call([
            upload("d/a"),
            upload("d/a"),
            s3("put_object_tagging", "d/a", tags),
            s3("create_multipart_upload", "big", json!({})),
        ])
        .await;
    let id = &begun[3]["UploadId"];
    let part = weed.call([s3("upload_part", "big", json!({"UploadId": id, "PartNumber": 1, "Body": "abc"}))]).await;
    let parts = json!({"UploadId": id, "MultipartUpload": {"Parts": [{"ETag": part[0]["ETag"], "PartNumber": 1}]}});
    weed.call([s3("complete_multipart_upload", "big", parts)]).await;

    let filer = Api::new(&format!("http://127.0.0.1:{}", weed.server.address.port + 1), "");
    filer.call("POST", "/buckets/photos/e?mv.from=/buckets/photos/d", "").await.ok();
    let versioning = json!({"Bucket": "photos", "VersioningConfiguration": {"Status": "Enabled"}});
    let versions = weed
        .call([json!(["s3", "put_bucket_versioning", versioning]), upload("v"), s3("delete_object", "v", json!({}))])
        .await;

    let expected = [
        ("big", "Created:CompleteMultipartUpload"),
        ("d/a", "Created:Put"),
        ("d/a", "Created:Put"),
        ("d/a", "Created:PutTagging"),
        ("d/a", "Removed:Delete"),
        ("e/a", "Created:Put"),
        ("v", "Created:Put"),
        ("v", "Removed:DeleteMarkerCreated"),
    ];
    let mut seen = sieve.hook.wait_for(expected.len()).await;
    seen.sort_by_key(|received| received.key());
    let told =
        seen.iter().map(|received| format!("{} {}", received.key(), received.json()["EventName"].as_str().unwrap()));
    assert_eq!(Vec::from_iter(told), expected.map(|(key, name)| format!("photos/{key} s3:Object{name}")));
    let object = seen[6].json()["Records"][0]["s3"]["object"].take();
    assert_eq!(object["versionId"], versions[1]["VersionId"]);
    assert_eq!(object["eTag"], versions[1]["ETag"].as_str().unwrap().trim_matches('"'));
}

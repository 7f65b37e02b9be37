//! One upload to the bucket `photos`, as each store but MinIO tells of it. Keys are as they go on the wire.

use serde_json::{Value, json};

pub const TOPIC: &str = "arn:aws:sns:eu-north-1:111122223333:uploads";
const ETAG: &str = "3e25960a79dbc69b674cd4ec67a72c62";

pub fn aws(key: &str, sequencer: &str) -> Value {
    json!({"Records": [{
        "eventVersion": "2.1", "eventSource": "aws:s3", "awsRegion": "eu-north-1",
        "eventTime": "2026-05-06T07:08:09.010Z", "eventName": "ObjectCreated:Put",
        "userIdentity": {"principalId": "AWS:AROAUPLOADERROLE00000:photo-sync"},
        "requestParameters": {"sourceIPAddress": "192.0.2.17"},
        "responseElements": {"x-amz-request-id": "7QK2M4R8T1V5W9XA", "x-amz-id-2": "h".repeat(76)},
        "s3": {
            "s3SchemaVersion": "1.0", "configurationId": "sieve_store",
            "bucket": {"name": "photos", "ownerIdentity": {"principalId": "A1OWNER0000000"}, "arn": "arn:aws:s3:::photos"},
            "object": {"key": key, "size": 48213, "eTag": ETAG, "sequencer": sequencer},
        },
    }]})
}

pub fn ceph(key: &str, sequencer: &str) -> Value {
    let zone = "5b0e7a52-1c3d-4e8f-9a6b-2d4c6e8f0a1b";
    json!({"Records": [{
        "eventVersion": "2.2", "eventSource": "ceph:s3", "awsRegion": "default",
        "eventTime": "2026-05-06T07:08:09.010203Z", "eventName": "ObjectCreated:Put",
        "userIdentity": {"principalId": "uploader"}, "requestParameters": {"sourceIPAddress": ""},
        "responseElements": {"x-amz-request-id": format!("{zone}.4106.953431378361242591"), "x-amz-id-2": "100a-default-default"},
        "s3": {
            "s3SchemaVersion": "1.0", "configurationId": "sieve_store",
            "bucket": {"name": "photos", "ownerIdentity": {"principalId": "uploader"}, "arn": "arn:aws:s3:::photos", "id": format!("{zone}.4108.1")},
            "object": {
                "key": key, "size": 48213, "eTag": ETAG, "versionId": "", "sequencer": sequencer,
                "metadata": [{"key": "x-amz-date", "val": "20260506T070809Z"}, {"key": "x-amz-meta-album", "val": "Fish & chips"}],
                "tags": [{"key": "stage", "val": "raw"}],
            },
        },
        "eventId": format!("1778051289.010203.{ETAG}"), "opaqueData": "",
    }]})
}

pub fn eventbridge(key: &str) -> Value {
    json!({
        "version": "0", "id": "5b0e7a52-1c3d-4e8f-9a6b-2d4c6e8f0a1b", "detail-type": "Object Created", "source": "aws.s3",
        "account": "111122223333", "time": "2026-05-06T07:08:09Z", "region": "eu-north-1", "resources": ["arn:aws:s3:::photos"],
        "detail": {
            "version": "0", "bucket": {"name": "photos"},
            "object": {"key": key, "size": 48213, "etag": ETAG, "sequencer": "0069FAE8D90A1B2C3D"},
            "request-id": "7QK2M4R8T1V5W9XA", "requester": "111122223333", "source-ip-address": "192.0.2.17", "reason": "PutObject",
        },
    })
}

/// `message` inside a notification of SNS. The signature is invalid, and the links lead to a closed port.
pub fn sns(message: &Value) -> Value {
    json!({
        "Type": "Notification", "MessageId": "5b0e7a52-1c3d-4e8f-9a6b-2d4c6e8f0a1b", "TopicArn": TOPIC,
        "Subject": "Amazon S3 Notification", "Message": message.to_string(), "Timestamp": "2026-05-06T07:08:09.110Z",
        "SignatureVersion": "1", "Signature": "A".repeat(344), "SigningCertURL": "http://127.0.0.1:1/signer.pem",
        "UnsubscribeURL": format!("http://127.0.0.1:1/?Action=Unsubscribe&SubscriptionArn={TOPIC}:5b0e7a52"),
    })
}

pub fn seaweedfs(key: &str) -> Value {
    let path = format!("/buckets/photos/{key}");
    let (parent, name) = path.rsplit_once('/').unwrap();
    let md5 = "PiWWCnnbxptnTNTsZ6csYg==";
    json!({"event_type": "create", "key": path, "message": {
        "new_entry": {
            "name": name,
            "chunks": [{"size": 48213, "modified_ts_ns": 1_778_051_289_010_203_040_u64, "e_tag": md5, "fid": {"volume_id": 3, "file_key": 7, "cookie": 354_992_504}}],
            "attributes": {"file_size": 48213, "mtime": 1_778_051_289, "file_mode": 432, "crtime": 1_778_051_289, "mime": "image/jpeg", "md5": md5},
            "extended": {
                "Seaweed-X-Amz-ETag": "M2UyNTk2MGE3OWRiYzY5YjY3NGNkNGVjNjdhNzJjNjI=", "Seaweed-X-Amz-Owner": "dXBsb2FkZXI=",
                "X-Amz-Meta-Album": "RmlzaCAmIGNoaXBz",
            },
        },
        "delete_chunks": true, "new_parent_path": parent, "signatures": [-192_496_570],
    }})
}

//! What the S3 API, connected stores, SQS and SNS have in common.

mod region;
pub mod sigv4;

pub use self::region::is_region;

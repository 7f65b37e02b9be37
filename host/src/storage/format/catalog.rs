//! The checksums of documents and blobs, which are stored in a column beside them.

use super::packed::checksum;
use crate::id::TenantId;

/// In place of the checksum of a damaged row that a repair has dealt with. Its bytes stay until they are replaced.
pub const SET_ASIDE: i64 = -1;

pub fn document_crc(tenant: TenantId, kind: &[u8], name: &[u8], body: &[u8]) -> i64 {
    checksum(&[&tenant.0.to_le_bytes(), kind, name, body]).into()
}

pub fn blob_crc(tenant: TenantId, key: &[u8], body: &[u8]) -> i64 {
    checksum(&[&tenant.0.to_le_bytes(), key, body]).into()
}

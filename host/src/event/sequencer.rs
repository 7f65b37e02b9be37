//! Each store's sequencer, as a number that grows with the events of one object.

pub const AWS: &str = "aws:s3";
pub const CEPH: &str = "ceph:s3";

/// `source` is the record's `eventSource`.
pub(super) fn read(source: &str, text: &str) -> Option<u64> {
    let number = u64::from_str_radix(text, 16).ok()?;
    match source {
        AWS => aws(number),
        CEPH => ceph(number).filter(|_| text.len() == 16),
        _ => Some(number),
    }
}

/// AWS's sequencers compare as numbers, whatever their length. Their upper half is a time in seconds, which leaves a
/// mirror no bits to spare, so the years from 2014 to 2048 are moved down to just above the small numbers.
fn aws(number: u64) -> Option<u64> {
    match number >> 56 {
        0 => Some(number),
        0x54..0x93 => Some(number - (0x53 << 56)),
        _ => None,
    }
}

/// The lowest number of an event that AWS has at this time.
pub fn of_aws_at(time: jiff::Timestamp) -> Option<u64> {
    aws(u64::from(u32::try_from(time.as_second()).ok()?) << 32)
}

/// Ceph's sequencer is a time as it lies in memory: seconds and then nanoseconds, each little-endian.
fn ceph(number: u64) -> Option<u64> {
    const SECOND: u64 = 1_000_000_000;
    let swapped = number.swap_bytes();
    let seconds = swapped & 0xffff_ffff;
    let nanoseconds = swapped >> 32;
    (nanoseconds < SECOND).then(|| seconds * SECOND + nanoseconds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_store_has_its_own_order() {
        assert_eq!(read(CEPH, "75942E6B4B2F3605"), Some(1_798_214_773_087_437_131));
        for (source, rising) in [
            (CEPH, &["FF942E6B00000000", "FF942E6BFF000000", "FF942E6B00010000", "00952E6B00000000"][..]),
            (
                AWS,
                &["FF", "0100", "0055AED6DCD90281E5", "6B2E947500000001", "006B2E947500000002", "0092FFFFFFFFFFFFFF"],
            ),
            ("minio:s3", &["9", "18F45F75D5AFE41C", "18F45F75D5AFE41D"]),
        ] {
            let numbers: Vec<_> = rising.iter().map(|text| read(source, text).unwrap()).collect();
            assert!(numbers.is_sorted_by(|a, b| a < b && *b < 1 << 62), "{source}: {numbers:x?}");
        }
    }
}

/// CRC-32 of the parts back to back. It is the same in every release, so stored ids may be made from it.
pub fn checksum(parts: &[&[u8]]) -> u32 {
    let mut crc = flate2::Crc::new();
    parts.iter().for_each(|part| crc.update(part));
    crc.sum()
}

//! One-time codes against RFC 6238's test vectors.

use paddock_shared::spec::OneTimeCodes;

use crate::public_data;

fn base32(bytes: &[u8]) -> String {
    let bits: Vec<u8> = bytes.iter().flat_map(|byte| (0..8).rev().map(move |place| byte >> place & 1)).collect();
    let value = |five: &[u8]| five.iter().fold(0, |sum, bit| sum << 1 | usize::from(*bit)) << (5 - five.len());
    bits.chunks(5).map(|five| char::from(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"[value(five)])).collect()
}

#[test]
fn every_vector_gives_its_code() {
    let text = public_data("totp/vectors.csv");
    let rows: Vec<_> = csv::Reader::from_reader(text.as_bytes()).records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 18);
    for row in rows {
        let (time, seed) = (row[0].parse().unwrap(), base32(row[2].as_bytes()));
        let code = |text: &str| text.parse::<OneTimeCodes>().unwrap().at(time).0;
        assert_eq!(code(&format!("otpauth://totp/Shop:ada?secret={seed}&digits=8&algorithm={}", &row[1])), row[3]);
        if &row[1] == "SHA1" {
            assert_eq!(code(&format!("{} {}", &seed[..4], &seed[4..]).to_lowercase()), row[3][2..]);
        }
    }
}

//! Time-based one-time codes (RFC 6238), from a seed as a site shows it.

use std::str::FromStr;

use totp_rs::{Builder, Secret, Totp};

use crate::Failure;

/// RFC 4226 asks for 16, and many sites issue 10.
const MIN_SEED_BYTES: usize = 10;

#[derive(Clone)]
pub struct OneTimeCodes(Totp);

impl OneTimeCodes {
    /// The code at a Unix time, and for how many more seconds it holds.
    pub fn at(&self, seconds: u64) -> (String, u64) {
        (self.0.generate(seconds).to_string(), self.0.next_step(seconds) - seconds)
    }

    /// How many seconds each code holds.
    pub fn period(&self) -> u64 {
        self.0.step()
    }

    /// The seed alone, in base32.
    pub fn seed(&self) -> String {
        self.0.secret().to_base32()
    }
}

impl FromStr for OneTimeCodes {
    type Err = Failure;

    /// The library's errors are left out: they quote the seed's label.
    fn from_str(text: &str) -> Result<Self, Failure> {
        let totp = if text.trim().starts_with("otpauth:") {
            Totp::from_url_unchecked(text.trim()).ok()
        } else {
            let letters = text.replace(|c: char| c.is_whitespace() || "-=".contains(c), "").to_uppercase();
            Secret::try_from_base32(letters).ok().map(|seed| Builder::new().with_secret(seed).build_noncompliant())
        };
        let is_usable = |totp: &Totp| {
            (6..=8).contains(&totp.digits())
                && (1..=3600).contains(&totp.step())
                && totp.secret().as_bytes().len() >= MIN_SEED_BYTES
        };
        totp.filter(is_usable).map(Self).ok_or_else(|| {
            Failure::invalid(
                "this is not a TOTP seed; give the site's base32 set-up key or its otpauth://totp/ address, not a code",
            )
        })
    }
}

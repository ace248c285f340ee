//! What a run asks of its browser: the screen and the place that it seems to have, and whether it keeps downloads.

use std::sync::LazyLock;

use paddock_proto::{ColorScheme, Device, RunSpec};
use regex::Regex;

use crate::Failure;

const SIDES: std::ops::RangeInclusive<u32> = 200..=3840;
/// Those of a 4K screen. Every step has a picture of this size.
const MAX_PICTURE_PIXELS: u32 = 3840 * 2160;
const DEFAULT_DOWNLOAD_MIB: u32 = 10;
/// A step's files travel in one message, with its pictures.
const MAX_DOWNLOAD_MIB: u32 = 24;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Emulation {
    /// In CSS pixels.
    pub width: u32,
    pub height: u32,
    pub scale: u32,
    pub is_phone: bool,
    pub locale: Option<String>,
    pub time_zone: Option<String>,
    pub is_dark: bool,
}

impl Default for Emulation {
    fn default() -> Self {
        Self { width: 1280, height: 800, scale: 1, is_phone: false, locale: None, time_zone: None, is_dark: false }
    }
}

impl Emulation {
    pub fn of(spec: &RunSpec) -> Result<Self, Failure> {
        let device =
            Device::try_from(spec.device).map_err(|_| Failure::invalid("`device` is desktop or phone").at("device"))?;
        let scheme = ColorScheme::try_from(spec.color_scheme)
            .map_err(|_| Failure::invalid("`color_scheme` is light or dark").at("color_scheme"))?;
        let usual = match device {
            Device::Phone => Self { width: 390, height: 844, scale: 2, is_phone: true, ..Self::default() },
            _ => Self::default(),
        };
        let viewport = spec.viewport.unwrap_or_default();
        let emulation = Self {
            width: viewport.width.unwrap_or(usual.width),
            height: viewport.height.unwrap_or(usual.height),
            scale: viewport.scale.unwrap_or(usual.scale),
            locale: locale(spec.locale.trim()).map_err(|failure| failure.at("locale"))?,
            time_zone: time_zone(spec.time_zone.trim()).map_err(|failure| failure.at("time_zone"))?,
            is_dark: scheme == ColorScheme::Dark,
            ..usual
        };
        emulation.check_size().map_err(|failure| failure.at("viewport"))?;
        Ok(emulation)
    }

    fn check_size(&self) -> Result<(), Failure> {
        for (key, value, range) in
            [("width", self.width, SIDES), ("height", self.height, SIDES), ("scale", self.scale, 1..=4)]
        {
            if !range.contains(&value) {
                let message = format!("`{key}` is {value}; give one from {} to {}", range.start(), range.end());
                return Err(Failure::invalid(message).at(key));
            }
        }
        let (width, height) = (self.width * self.scale, self.height * self.scale);
        if width * height > MAX_PICTURE_PIXELS {
            return Err(Failure::invalid(format!(
                "pictures would be {width} by {height} pixels, more than a 4K screen; lower the size or `scale`"
            )));
        }
        Ok(())
    }
}

/// In the usual letter case, as in `zh-Hant-TW`.
fn locale(text: &str) -> Result<Option<String>, Failure> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)^([a-z]{2,3})(?:(-[a-z])([a-z]{3}))?(-[a-z]{2}|-[0-9]{3})?$").expect("the pattern is valid")
    });
    if text.is_empty() {
        return Ok(None);
    }
    let parts = TAG.captures(text).ok_or_else(|| {
        Failure::invalid("this is not a language tag; write a language and perhaps a region, as in de or pt-BR")
    })?;
    let part = |index| parts.get(index).map_or("", |part| part.as_str());
    Ok(Some([part(1).to_lowercase(), part(2).to_uppercase(), part(3).to_lowercase(), part(4).to_uppercase()].concat()))
}

/// Only the form. The browser has the list, and is asked before the first page opens.
fn time_zone(text: &str) -> Result<Option<String>, Failure> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(UTC|GMT|[A-Z][A-Za-z]{1,15}(/[A-Z][A-Za-z0-9_+-]{1,29}){1,2})$").expect("the pattern is valid")
    });
    match text {
        "" => Ok(None),
        _ if NAME.is_match(text) => Ok(Some(text.to_owned())),
        _ => Err(unknown_time_zone()),
    }
}

pub fn unknown_time_zone() -> Failure {
    Failure::invalid("`time_zone` is not in the IANA database; write it as in Europe/Berlin, America/New_York or UTC")
}

/// The bytes of downloads that the run may keep. Nothing if it keeps none.
pub fn download_limit(spec: &RunSpec) -> Result<Option<u64>, Failure> {
    let downloads = spec.downloads.unwrap_or_default();
    match (downloads.keep, downloads.max_mib) {
        (false, None) => Ok(None),
        (false, Some(_)) => Err(Failure::invalid("`max_mib` goes with `keep: true`; add that")),
        (true, None) => Ok(Some(u64::from(DEFAULT_DOWNLOAD_MIB) << 20)),
        (true, Some(mib @ 1..=MAX_DOWNLOAD_MIB)) => Ok(Some(u64::from(mib) << 20)),
        (true, Some(mib)) => {
            Err(Failure::invalid(format!("`max_mib` is {mib}; give one from 1 to {MAX_DOWNLOAD_MIB}")).at("max_mib"))
        }
    }
}

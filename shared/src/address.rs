//! Sorts IP addresses into those that a page may reach and those that it may not.

use std::{
    net::{IpAddr, Ipv4Addr},
    sync::LazyLock,
};

use ipnet::IpNet;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AddressClass {
    Public,
    /// Closed unless the operator makes an exception. The text says what kind of address it is.
    Special(&'static str),
    /// A cloud's instance metadata service, which hands out credentials. No exception opens it.
    Metadata,
}

const METADATA: [&str; 12] = [
    "169.254.169.0/24",       // most clouds
    "169.254.170.0/24",       // AWS task and pod credentials
    "169.254.0.23/32",        // Tencent
    "169.254.42.42/32",       // Scaleway
    "100.100.100.200/32",     // Alibaba
    "168.63.129.16/32",       // Azure's host agent
    "192.0.0.192/32",         // Oracle
    "fd00:ec2::/32",          // AWS
    "fd20:ce::254/128",       // Google
    "fd00:42::42/128",        // Scaleway
    "fd00:c1::a9fe:a9fe/128", // Oracle
    "fe80::a9fe:a9fe/128",    // OpenStack
];

/// The first match names the address. IPv6 outside `2000::/3` is special without being listed.
const SPECIAL: [(&str, &str); 21] = [
    ("127.0.0.0/8", "loopback"),
    ("::1/128", "loopback"),
    ("10.0.0.0/8", "private"),
    ("172.16.0.0/12", "private"),
    ("192.168.0.0/16", "private"),
    ("100.64.0.0/10", "private"),
    ("fc00::/7", "private"),
    ("169.254.0.0/16", "link-local"),
    ("fe80::/10", "link-local"),
    ("224.0.0.0/4", "multicast"),
    ("0.0.0.0/8", "reserved"),
    ("192.0.0.0/24", "reserved"),
    ("192.88.99.0/24", "reserved"),
    ("198.18.0.0/15", "reserved"),
    ("240.0.0.0/4", "reserved"),
    ("2001::/23", "reserved"),
    ("192.0.2.0/24", "documentation"),
    ("198.51.100.0/24", "documentation"),
    ("203.0.113.0/24", "documentation"),
    ("2001:db8::/32", "documentation"),
    ("3fff::/20", "documentation"),
];

static RANGES: LazyLock<Vec<(IpNet, AddressClass)>> = LazyLock::new(|| {
    let metadata = METADATA.map(|range| (range, AddressClass::Metadata));
    let special = SPECIAL.map(|(range, name)| (range, AddressClass::Special(name)));
    let parse = |(range, class): (&str, _)| (range.parse().expect("the tables hold valid ranges"), class);
    metadata.into_iter().chain(special).map(parse).collect()
});

/// The address that traffic really ends at: mapped, NAT64 and 6to4 addresses carry an IPv4 address inside.
pub fn destination(address: IpAddr) -> IpAddr {
    let IpAddr::V6(v6) = address else { return address };
    match v6.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into()
        }
        _ => address,
    }
}

pub fn classify(address: IpAddr) -> AddressClass {
    let address = destination(address);
    match (RANGES.iter().find(|(range, _)| range.contains(&address)), address) {
        (Some((_, class)), _) => *class,
        (None, IpAddr::V6(v6)) if v6.segments()[0] >> 13 != 1 => AddressClass::Special("reserved"),
        (None, _) => AddressClass::Public,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_inside_another_is_judged_as_itself() {
        for (text, class) in [
            ("::ffff:127.0.0.1", AddressClass::Special("loopback")),
            ("64:ff9b::a00:1", AddressClass::Special("private")),
            ("2002:a9fe:a9fe::", AddressClass::Metadata),
            ("64:ff9b::808:808", AddressClass::Public),
            ("::7f00:1", AddressClass::Special("reserved")),
            ("ff02::1", AddressClass::Special("reserved")),
            ("239.1.1.1", AddressClass::Special("multicast")),
            ("2606:4700::1", AddressClass::Public),
        ] {
            assert_eq!(classify(text.parse().unwrap()), class, "{text}");
        }
    }
}

//! The address guard against IANA's special-purpose registries. It calls a pure function, and connects to nothing.

use std::net::{IpAddr, Ipv6Addr};

use ipnet::IpNet;
use paddock_shared::address::{AddressClass, classify};

use crate::public_data;

/// The blocks of a registry, each with whether it is globally reachable.
fn registry(family: &str) -> Vec<(IpNet, bool)> {
    let text = public_data(&format!("iana/iana-{family}-special-registry-1.csv"));
    let mut table = csv::Reader::from_reader(text.as_bytes());
    let reachable = table.headers().unwrap().iter().position(|name| name == "Globally Reachable").unwrap();
    let mut blocks = Vec::new();
    for row in table.records().map(Result::unwrap) {
        // A cell may hold several blocks, and end with a footnote's mark.
        for block in row[0].split(',').map(|block| block.split_whitespace().next().unwrap()) {
            blocks.push((block.parse().unwrap(), row[reachable].starts_with("True")));
        }
    }
    assert!(blocks.len() >= 25, "the {family} registry has only {} blocks", blocks.len());
    blocks
}

/// The first and last address of each block that is not globally reachable.
fn closed_addresses(family: &str) -> impl Iterator<Item = IpAddr> {
    let closed = registry(family).into_iter().filter(|(_, is_reachable)| !is_reachable);
    closed.flat_map(|(block, _)| [block.network(), block.broadcast()])
}

#[test]
fn every_block_that_is_not_globally_reachable_is_refused() {
    for address in closed_addresses("ipv4").chain(closed_addresses("ipv6")) {
        assert_ne!(classify(address), AddressClass::Public, "{address}");
    }
}

#[test]
fn a_closed_ipv4_address_is_refused_inside_a_mapped_nat64_or_6to4_one() {
    for address in closed_addresses("ipv4") {
        let IpAddr::V4(inner) = address else { panic!("{address} is in the IPv4 registry") };
        let bits = u128::from(inner.to_bits());
        for outer in [0xffff << 32 | bits, 0x64_ff9b << 96 | bits, 0x2002 << 112 | bits << 80] {
            let outer = Ipv6Addr::from_bits(outer);
            assert_eq!(classify(outer.into()), classify(address), "{outer}");
        }
    }
}

#[test]
fn the_ipv4_addresses_on_either_side_of_a_block_are_public() {
    let blocks = registry("ipv4");
    for (block, _) in &blocks {
        let IpNet::V4(block) = block else { panic!("{block} is in the IPv4 registry") };
        let neighbours = [block.network().to_bits().checked_sub(1), block.broadcast().to_bits().checked_add(1)];
        for address in neighbours.into_iter().flatten().map(|bits| IpAddr::V4(bits.into())) {
            // The registry leaves multicast out.
            if !address.is_multicast() && !blocks.iter().any(|(other, _)| other.contains(&address)) {
                assert_eq!(classify(address), AddressClass::Public, "{address}");
            }
        }
    }
}

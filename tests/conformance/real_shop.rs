//! The run files in `examples/` on django-oscar, judged by the shop's own database and log.

use crate::{
    apps::{Shop, passes, rounds},
    harness::*,
};

fn a_buyer_signs_in_and_the_shop_takes_exactly_one_order(shop: &Shop) {
    assert_eq!(shop.orders(), 0);
    let example = include_str!("../../examples/oscar-order.yaml");
    let result = passes(example, &shop.server.address, ("SHOP_PASSWORD", "buyer-test-pass-1"));
    assert_eq!(shop.orders(), 1);
    assert_eq!(
        shop.posts(),
        ["/accounts/login/", "/basket/add/2/", "/checkout/shipping-address/", "/checkout/preview/"]
    );
    assert_eq!(effects(&result).last().unwrap(), "order confirmed");
    assert_eq!(result["output"]["order_number"], "100001");
}

fn an_admin_deletes_a_product_with_exactly_one_post(shop: &Shop) {
    let (product, earlier) = ("/catalogue/sold-out-kettle_4/", shop.posts().len());
    assert_eq!(http_get(&shop.server.address, product).0, 200);
    let example = include_str!("../../examples/oscar-delete.yaml");
    let result = passes(example, &shop.server.address, ("SHOP_PASSWORD", "admin-test-pass-1"));
    assert_eq!(http_get(&shop.server.address, product).0, 404);
    assert_eq!(shop.posts()[earlier..], ["/dashboard/login/", "/dashboard/catalogue/products/4/delete/"]);
    assert_eq!(effects(&result).last().unwrap(), "delete confirmed");
}

#[test]
fn the_shop_takes_one_order_and_its_dashboard_deletes_one_product() {
    for _ in rounds() {
        let shop = Shop::start();
        a_buyer_signs_in_and_the_shop_takes_exactly_one_order(&shop);
        an_admin_deletes_a_product_with_exactly_one_post(&shop);
        shop.server.trace.assert_stayed_on_loopback();
    }
}

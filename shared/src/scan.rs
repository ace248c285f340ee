//! The pages that the public scan stays out of: those for signing in, an account or a checkout.

use paddock_proto::Reason;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::{
    Failure,
    sites::{host_of, site_of},
};

/// These count as a name of their own, and as one of the words of a short name such as `customer-login`.
const WORDS: &str = "account accounts checkout checkouts login logins logoff logon logout myaccount oauth oauth2 signin \
    signon signout signup sso";
/// These count only as a whole name, with or without hyphens.
const NAMES: &str = "admin anmelden auth authenticate authorize basket billing cart compte connexion cuenta forgotpassword \
    kasse konto panier password passwordreset pay payment register resetpassword saml session sessions warenkorb wpadmin";
/// These count at the end of a name that has no breaks, as in `UserLogin`.
const ENDINGS: [&str; 4] = ["login", "logout", "checkout", "myaccount"];
/// Query fields by which one script serves many pages.
const ROUTING_FIELDS: &str =
    "_route action controller do main_page option p page pagename path q r route task title view";
/// A longer name is an article's, such as `how-to-close-an-account`.
const MAX_WORDS: usize = 3;
/// No server decodes an address this often.
const MAX_DECODINGS: usize = 8;

pub fn check_scannable(url: &Url) -> Result<(), Failure> {
    let subdomain = host_of(url).strip_suffix(site_of(url)).unwrap_or_default();
    let routes = url.query_pairs().filter(|(field, _)| lists(ROUTING_FIELDS, &field.to_lowercase()));
    let route_in_fragment = url.fragment().filter(|fragment| fragment.starts_with(['/', '!']));
    let places = [url.path(), subdomain].into_iter().chain(route_in_fragment).map(plain);
    if places.chain(routes.map(|(_, route)| plain(&route))).any(|place| place.is_none_or(|place| is_closed(&place))) {
        let message = "the public scan opens no login, account or checkout page; scan a page that anyone may see";
        return Err(Failure::new(Reason::PolicyDenied, message));
    }
    Ok(())
}

fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The text as the most forgiving server would read it. There is none if it is encoded without end.
fn plain(text: &str) -> Option<String> {
    let mut text = text.to_owned();
    for _ in 0..MAX_DECODINGS {
        let narrowed = text.replace("%u00", "%").replace("%U00", "%");
        let decoded: String = percent_decode_str(&narrowed).decode_utf8_lossy().chars().filter_map(fold).collect();
        if decoded == text {
            return Some(text);
        }
        text = decoded;
    }
    None
}

fn fold(character: char) -> Option<char> {
    const FULL_WIDTH_OFFSET: u32 = 0xfee0;
    let folded = match character {
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(character as u32 - FULL_WIDTH_OFFSET)?,
        // These change case into ASCII.
        'İ' | 'ı' => 'i',
        'ſ' => 's',
        '\u{212a}' => 'k',
        '\u{ad}' | '\u{300}'..='\u{36f}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => return None,
        _ if character.is_control() => '/',
        _ => character,
    };
    Some(folded.to_ascii_lowercase())
}

fn is_closed(place: &str) -> bool {
    place.split(['/', '\\', ';', '.', ':', '?', '#', '&', '=', ',']).any(|name| {
        let words: Vec<&str> = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        if words.len() > MAX_WORDS {
            return false;
        }
        let whole = words.concat();
        let pairs = words.windows(2).map(<[&str]>::concat);
        lists(NAMES, &whole)
            || ENDINGS.iter().any(|ending| whole.ends_with(ending))
            || words.iter().any(|word| lists(WORDS, word.trim_end_matches(|c: char| c.is_ascii_digit())))
            || pairs.into_iter().any(|pair| lists(WORDS, &pair))
    })
}

#[cfg(test)]
mod tests {
    fn is_refused(address: &str) -> bool {
        let url = url::Url::parse("https://www.example.com/").unwrap().join(address).unwrap();
        super::check_scannable(&url).is_err()
    }

    #[test]
    fn login_account_and_checkout_pages_are_refused_in_every_spelling() {
        let addresses = "/login /LogIn/ /%6cogin /%256Cogin /%25256cogin /%u006cogin /en/my-account/orders /a/..%2fcheckout \
            /a%5Clogin /login;jsessionid=1 /login.php /wp-login.php /login%00.png /login%20 /ｌｏｇｉｎ /log%E2%80%8Bin /logın \
            /users/sign_in /user-sign-up /checkout2 /checkout-step-1 /index.php?route=account/edit /#/login /#!/checkout \
            /w?title=Special:UserLogin //login.example.com/ //accounts.example.com/x /%252525252525252525256cogin";
        for address in addresses.split_whitespace() {
            assert!(is_refused(address), "{address}");
        }
    }

    #[test]
    fn pages_that_only_resemble_them_are_not() {
        let addresses = "/ /accounting /blog/how-to-close-an-account /designing /authors/ada /cartography /docs#login \
            /?utm_source=login /100%25-cotton /logging //account.com/ /art-basket-weaving";
        for address in addresses.split_whitespace() {
            assert!(!is_refused(address), "{address}");
        }
    }
}

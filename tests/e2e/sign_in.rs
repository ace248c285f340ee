//! How callers and nodes prove who they are: OIDC tokens, and certificates beside keys.

use std::sync::{Arc, Mutex};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use paddock_proto::{admin_service_client::AdminServiceClient, *};
use rcgen::{CertificateParams, CertifiedIssuer, KeyPair};
use serde_json::{Value, json};

use crate::harness::*;

fn jwk(id: &str, key: &KeyPair) -> Value {
    let [x, y] =
        [&key.public_key_raw()[1..33], &key.public_key_raw()[33..]].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part));
    json!({"kty": "EC", "crv": "P-256", "kid": id, "x": x, "y": y})
}

fn sign(id: &str, key: &KeyPair, claims: &Value) -> String {
    let header = Header { kid: Some(id.to_owned()), ..Header::new(Algorithm::ES256) };
    jsonwebtoken::encode(&header, claims, &EncodingKey::from_ec_der(&key.serialize_der())).unwrap()
}

#[test]
fn only_a_valid_token_of_a_member_gets_their_role() {
    let [key, next, strangers] = [(); 3].map(|()| KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap());
    let published = Arc::new(Mutex::new(vec![json!({"kty": "unheard-of"}), jwk("one", &key)]));
    let served = published.clone();
    let provider = Site::new(move |seen| match seen.path.as_str() {
        "/keys" => text(200, json!({"keys": *served.lock().unwrap()}).to_string()),
        _ => text(200, json!({"jwks_uri": format!("http://{}/keys", seen.header("host"))}).to_string()),
    });
    let issuer = provider.at("127.0.0.1");
    let farm = Farm::start(&["--oidc-issuer", &issuer, "--oidc-audience", "paddock", "--oidc-claim", "email"]);
    farm.manage(API_KEY, "members set ada@example.com --role member");
    let now = get_current_timestamp();
    let claims =
        json!({"iss": issuer, "aud": "paddock", "exp": now + 600, "email": "ada@example.com", "email_verified": true});
    let with = |name: &str, value: Value| {
        let mut claims = claims.clone();
        claims[name] = value;
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        sign("one", &key, &claims)
    };
    let token = sign("one", &key, &claims);
    let id = farm.queue(&token, bare_spec()).unwrap();
    assert_eq!(farm.get(&token, &id).submitted_by, "member ada@example.com");

    let payload = token.split('.').nth(1).unwrap();
    let by_shared_secret = Header { kid: Some("one".into()), ..Header::new(Algorithm::HS256) };
    for (token, words) in [
        (with("exp", (now - 600).into()), "expired"),
        (with("exp", Value::Null), "no `exp`"),
        (with("nbf", (now + 600).into()), "not valid yet"),
        (with("iss", "https://other.example".into()), "another issuer"),
        (with("iss", Value::Null), "no `iss`"),
        (with("aud", "other".into()), "another audience"),
        (with("aud", Value::Null), "no `aud`"),
        (with("email_verified", false.into()), "no verified email"),
        (sign("one", &strangers, &claims), "not signed"),
        (sign("theirs", &strangers, &claims), "issuer lacks"),
        (format!("{}.{payload}.", BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#)), "not a signed JWT"),
        (
            jsonwebtoken::encode(&by_shared_secret, &claims, &EncodingKey::from_secret(key.public_key_raw()).unwrap())
                .unwrap(),
            "not signed",
        ),
    ] {
        let refusal = farm.queue(&token, bare_spec()).unwrap_err();
        assert!(refusal.reason == Reason::Unauthenticated && refusal.message.contains(words), "{words}: {refusal}");
    }
    let outsider = farm.queue(&with("email", "eve@example.com".into()), bare_spec()).unwrap_err();
    assert_eq!(outsider.reason, Reason::PermissionDenied);

    published.lock().unwrap().push(jwk("two", &next));
    let token = sign("two", &next, &claims);
    let who = || answer(AdminServiceClient::new(farm.link(&token)).get_caller(GetCallerRequest {}));
    wait_until("the issuer's new key is taken", || who().is_ok());
    farm.manage(API_KEY, "members remove ada@example.com");
    assert_eq!(who().unwrap().grants, []);
}

#[test]
fn a_member_signs_in_to_the_console_through_the_provider_and_only_from_their_own_browser() {
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    // A code is its token's subject and nonce.
    let provider = Site::new(move |seen| {
        let (own, code) = (format!("http://{}", seen.header("host")), seen.field("code"));
        let (subject, nonce) = code.split_once('.').unwrap_or_default();
        let claims =
            json!({"iss": own, "aud": "console", "exp": get_current_timestamp() + 600, "sub": subject, "nonce": nonce});
        let answer = match seen.path.as_str() {
            "/keys" => json!({"keys": [jwk("one", &key)]}),
            "/token" => json!({"id_token": sign("one", &key, &claims)}),
            _ => {
                json!({"jwks_uri": format!("{own}/keys"), "authorization_endpoint": format!("{own}/ask"), "token_endpoint": format!("{own}/token")})
            }
        };
        text(200, answer.to_string())
    });
    let flags = format!(
        "--oidc-issuer {} --oidc-audience api --oidc-client-id console --public-url https://farm.test",
        provider.at("127.0.0.1")
    );
    let farm = Farm::start(&flags.split(' ').collect::<Vec<_>>());
    farm.manage(API_KEY, "members set ada --role viewer");
    let begin = || http(&farm.server, "GET /sign-in/provider?next=/effects", &[], "");
    let (begun, others) = (begin(), begin());
    let page: url::Url = begun.header("location").parse().unwrap();
    let asked: std::collections::HashMap<_, _> = page.query_pairs().collect();
    assert_eq!((page.path(), &*asked["redirect_uri"]), ("/ask", "https://farm.test/sign-in/callback"));
    let come_back = |cookie: &str, subject: &str, nonce: &str| {
        let line = format!("GET /sign-in/callback?state={}&code={subject}.{nonce}", asked["state"]);
        http(&farm.server, &line, &[("cookie", cookie)], "")
    };
    let (cookie, nonce) = (begun.cookie(), &asked["nonce"]);
    assert_eq!(["", &others.cookie()].map(|cookie| come_back(cookie, "ada", nonce).status), [401; 2]);
    assert_eq!(provider.count("POST /token"), 0);
    assert_eq!((come_back(&cookie, "ada", "another").status, come_back(&cookie, "eve", nonce).status), (401, 403));

    let signed_in = come_back(&cookie, "ada", nonce);
    assert!(signed_in.header("location") == "/effects" && signed_in.header("set-cookie").ends_with("; Secure"));
    assert!(http(&farm.server, "GET /", &[("cookie", &signed_in.cookie())], "").body.contains("Member ada"));
    let verifier = provider.all("POST /token")[0].field("code_verifier");
    let challenge = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, verifier.as_bytes());
    assert_eq!(BASE64_URL_SAFE_NO_PAD.encode(challenge), asked["code_challenge"]);
}

/// Writes `NAME.pem` for an authority, and `NAME-leaf.pem` and `NAME-leaf.key` for 127.0.0.1.
fn make_authority(workspace: &Workspace, name: &str) {
    let mut authority = CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, name);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let leaf = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
    for (ending, pem) in [(".pem", authority.pem()), ("-leaf.pem", leaf.pem()), ("-leaf.key", key.serialize_pem())] {
        std::fs::write(workspace.path(&format!("{name}{ending}")), pem).unwrap();
    }
}

#[test]
fn a_run_passes_over_mutual_tls_to_the_coordinator_and_to_redis() {
    let (workspace, site) = (Workspace::new(), Site::page("hello"));
    ["own", "other"].into_iter().for_each(|name| make_authority(&workspace, name));
    let (_redis, port) = start_redis_on_a_port(&workspace, |port| {
        format!("--tls-port {port} --tls-cert-file own-leaf.pem --tls-key-file own-leaf.key --tls-ca-cert-file own.pem")
    });
    let start = |line: &str, key: &str| {
        let words: Vec<&str> = line.split(' ').collect();
        let mut command = if words[0] == "run" || words[0] == "list" {
            workspace.paddock(&words)
        } else {
            workspace.operator(&words)
        };
        Process::start(command.envs(KEYS).env("PADDOCK_API_KEY", key))
    };
    let coordinator = format!(
        "coordinator --json --listen 127.0.0.1:0 --store store --redis rediss://127.0.0.1:{port} --redis-cert own-leaf.pem \
         --redis-key own-leaf.key --tls-cert own-leaf.pem --tls-key own-leaf.key --tls-client-ca own.pem --redis-ca"
    );
    start(&format!("{coordinator} other.pem"), API_KEY).wait().refused(&["Redis", "certificate"]);
    let mut coordinator = start(&format!("{coordinator} own.pem"), API_KEY);
    let server =
        serde_json::from_str::<Value>(&coordinator.first_line()).unwrap()["server"].as_str().unwrap().to_owned();
    let link = |authority: &str, leaf: &str| {
        format!(
            "--server {server} --server-ca {authority}.pem --client-cert {leaf}-leaf.pem --client-key {leaf}-leaf.key"
        )
    };
    let pem = |name: &str| std::fs::read(workspace.path(name)).unwrap();
    let client = reqwest::Client::builder().no_proxy().http1_only();
    let client = client.tls_certs_only([reqwest::Certificate::from_pem(&pem("own.pem")).unwrap()]);
    let client =
        client.identity(reqwest::Identity::from_pem(&[pem("own-leaf.pem"), pem("own-leaf.key")].concat()).unwrap());
    let listing = client.build().unwrap().get(format!("{server}/v1/runs")).bearer_auth(API_KEY);
    assert_eq!(RUNTIME.block_on(async { listing.send().await }).unwrap().status(), 200);
    let turned_away = [link("own", "other"), link("other", "own"), format!("--server {server} --server-ca own.pem")]
        .map(|link| start(&format!("list {link}"), API_KEY));
    let _node = start(&format!("node {}", link("own", "own")), API_KEY);
    start(&format!("run --json {} {}", workspace.file(run_file(&site, "")), link("own", "own")), API_KEY)
        .wait()
        .passed();
    start(&format!("list {}", link("own", "own")), "a-certificate-is-no-key").wait().refused(&["PADDOCK_API_KEY"]);
    start(&format!("list {}", link("own", "own").replace("https", "http")), API_KEY).wait().refused(&["in the clear"]);
    let ended = turned_away.map(Process::wait);
    assert!(ended.iter().all(|ended| ended.code == Some(3) && ended.stdout.is_empty()), "{ended:#?}");
    assert!(ended[1].stderr.contains("certificate"), "{ended:#?}");
}

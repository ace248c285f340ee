//! Reads a step's kind from its control and that control's form. A control that says nothing known is a `submit`,
//! which the gate still catches when it writes.

use std::sync::LazyLock;

use paddock_proto::EffectKind;
use regex::Regex;
use serde::Deserialize;

/// A control, as `js/controls.js` reads it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Control {
    /// Its accessible name and its visible text, parted by ` | ` if they differ.
    pub name: String,
    /// If it shows no text: its name, or else what its picture is called.
    pub icon: String,
    /// It leads to an address, and has no sign of doing more.
    pub is_link: bool,
    pub submits: bool,
    /// Its form's address.
    pub action: String,
    /// Fields that take text, passwords included.
    pub fields: u32,
    pub passwords: u32,
    pub asks_new_password: bool,
    /// It has a field for a user's name or email.
    pub asks_login: bool,
    pub asks_card: bool,
}

/// What a name can say. The first that matches counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Meaning {
    /// It moves on, back or aside, even if it names a payment or an order.
    Moves,
    Does(EffectKind),
    SignsUp,
}

/// One line for each of English, German, French, Spanish, Portuguese, Italian and Dutch, Japanese, Chinese and Korean.
const WORDS: [(Meaning, &[&str]); 7] = [
    (
        Meaning::Moves,
        &[
            r"^(continue|proceed|go|back|return|next|skip|on)\b.*\b(to|with)\b|^(next|continue|back|previous|cancel|close|review|view|show|see|edit|change|how|why|what|track|sort|order by|do not|don't|no,?|keep)\b.{0,30}$|\b(history|methods?|options?|later|filters?|status|summary)$",
            r"^(weiter|zurück|abbrechen|zur)\b|\b(anzeigen|ansehen|ändern|prüfen)$",
            r"^(continuer|passer (au|à)|procéder|retour|suivant|voir|modifier|annuler$)",
            r"^(continuar|ir (a|al|para)|proceder|volver|voltar|siguiente|próximo|prosseguir|ver|cancelar$)\b",
            r"^(avanti|continua|indietro|verder|terug|naar)\b",
            r"(へ|に)(進む|戻る)|次へ|履歴|方法|確認画面|詳細",
            r"^(去|前往|继续|繼續|返回|查看|下一步|我的)|方式|记录|記錄|历史|歷史|详情|내역|수단",
        ],
    ),
    (
        Meaning::Does(EffectKind::Pay),
        &[
            r"\bpay\b|\b(make|submit|confirm|complete|authori[sz]e|send|process|approve) (a |the |my |your )?(payment|transfer|donation|money)\b|^(donate|transfer|charge|withdraw|refund|top up)\b",
            r"\b(bezahlen|zahlen|überweisen|spenden)\b|\bzahlung (abschlie|bestätig|ausführ|send)",
            r"\b(payer|payez|régler)\b|\b(valider|confirmer|effectuer) (le |mon |un )?(paiement|virement)|faire un don",
            r"\b(pagar|paga|pague|transferir|donar)\b|\b(confirmar|realizar|completar|efectuar) (el )?pago",
            r"\b(confirmar|efetuar|finalizar|concluir|realizar|fazer) (o )?pagamento|\bdoar\b",
            r"\b(betalen|betaal)\b|conferma (il )?pagamento",
            r"支払う|支払い(を)?(確定|する|完了)|決済(を)?(する|確定|実行)|送金|^お?支払い?$",
            r"支付|付款|转账|轉帳|결제",
        ],
    ),
    (
        Meaning::Does(EffectKind::Order),
        &[
            r"\b(place|submit|confirm|complete|finish|finali[sz]e|send) (an? |the |my |your )?(order|purchase|booking|reservation|checkout|bid|subscription)\b|^(buy|purchase|book|reserve|pre-?order|reorder)\b|^order( now| again| it)?$|^order for\b|\bbuy now\b",
            r"\b(bestellen|kaufen|buchen|reservieren)\b|\b(bestellung|kauf|buchung) (abschlie|abschick|absend|aufgeb|bestätig)",
            r"\b(commander|acheter|achetez|réserver)\b|\b(passer|valider|confirmer|finaliser) (la |ma |votre |l')?(commande|réservation|achat)",
            r"\b(comprar|reservar|pedir)\b|\b(realizar|confirmar|finalizar|tramitar|hacer|enviar) (el |la |mi )?(pedido|compra|reserva)",
            r"\bencomendar\b|\b(fazer|finalizar|confirmar|concluir|fechar) (o |a )?(pedido|compra|encomenda|reserva)",
            r"\b(acquista|ordina|prenota|kopen)\b|conferma (l')?ordine|bestelling plaatsen",
            r"(注文|購入|予約)(を)?(確定|する|完了)|今すぐ(買う|購入)|^(注文|購入)$",
            r"(提交|确认|確認|送出)(订单|訂單)|下单|下單|购买|購買|预订|預訂|주문하기|구매",
        ],
    ),
    (
        Meaning::Does(EffectKind::Delete),
        &[
            r"\b(delete|remove|destroy|erase|purge|revoke|terminate|deactivate|unsubscribe|discard)\b|\b(cancel|close) (my |the |this |your )?(order|subscription|booking|reservation|account|plan|membership)\b|empty trash",
            r"\b(löschen|entfernen|kündigen|stornieren)\b",
            r"\b(supprimer|effacer|retirer|résilier)\b|annuler (la |ma )?(commande|réservation)",
            r"\b(eliminar|borrar|suprimir|quitar)\b|cancelar (el |la |mi |o |a )?(pedido|reserva|suscripción|assinatura)",
            r"\b(excluir|apagar|remover|deletar)\b",
            r"\b(elimina|rimuovi|verwijder|verwijderen)\b",
            r"削除|消去|退会|解約",
            r"删除|刪除|移除|注销账|取消订单|삭제",
        ],
    ),
    (
        Meaning::Does(EffectKind::Send),
        &[
            r"^(re)?send\b|^(publish|post|tweet|invite)\b|\b(and|&) (send|publish)\b",
            r"\b(senden|absenden|abschicken|verschicken|veröffentlichen)\b",
            r"\b(envoyer|publier)\b",
            r"\b(enviar|publicar|mandar)\b",
            r"\b(postar)\b",
            r"\b(invia|pubblica|verzenden|versturen)\b",
            r"送信|投稿|公開する",
            r"发送|發送|傳送|发布|發佈|보내기|전송",
        ],
    ),
    (
        Meaning::SignsUp,
        &[
            r"\b(sign ?up|register|create|join|change|reset|update|save|set)\b",
            r"registrier|erstellen|speichern",
            r"inscri|créer|enregistrer",
            r"registr|crear|guardar",
            r"cadastr|criar|salvar",
            r"opslaan|aanmaken",
            r"登録|変更|作成",
            r"注册|註冊|修改|가입",
        ],
    ),
    (
        Meaning::Does(EffectKind::Repeatable),
        &[
            r"\b(sign|log)[ -]?(in|on|out)\b",
            r"\b(einloggen|abmelden)\b",
            r"se connecter|connexion|s'identifier",
            r"iniciar sesión|inicia sesión|cerrar sesión",
            r"iniciar sessão|fazer login",
            r"\b(accedi|inloggen)\b",
            r"ログイン|サインイン|ログアウト",
            r"登录|登入|로그인",
        ],
    ),
];

/// Cancelling an order is not backing out of a dialog.
const NOT_A_MOVE: &str = r"^cancel (my |the |this |your )?(order|subscription|booking|reservation|plan|membership)|^close (my |the |this |your )?account|\b(and|&|und|et|y|e) (pay|buy|order|place|delete|send|bezahlen|kaufen|payer|pagar)\b";
const DELETING_ICON: &str = r"(^|[^a-zA-Z])(trash|delete|TRASH|DELETE)|Trash|Delete";
const PAYING_ADDRESS: &str = r"/(pay|charge|charges)/?(\?|$)";
const DELETING_ADDRESS: &str = r"/(delete|destroy|remove)(/|\?|$)";

struct Patterns {
    words: Vec<(Meaning, Regex)>,
    not_a_move: Regex,
    deleting_icon: Regex,
    addresses: [(EffectKind, Regex); 2],
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    // Every word that ends at a boundary here is in Latin letters, and the ASCII boundary compiles many times faster.
    let compile = |pattern: &str| {
        Regex::new(&pattern.replace('ü', "ue").replace(r"\b", r"(?-u:\b)")).expect("the tables hold valid patterns")
    };
    Patterns {
        words: WORDS.iter().map(|(meaning, lines)| (*meaning, compile(&lines.join("|")))).collect(),
        not_a_move: compile(NOT_A_MOVE),
        deleting_icon: compile(DELETING_ICON),
        addresses: [(EffectKind::Pay, compile(PAYING_ADDRESS)), (EffectKind::Delete, compile(DELETING_ADDRESS))],
    }
});

/// Compiles the tables now, so that no step waits for it.
pub fn warm_up() {
    LazyLock::force(&PATTERNS);
}

fn meaning_of(name: &str) -> Option<Meaning> {
    let name = name.to_lowercase().replace('ü', "ue").replace('’', "'");
    let name = name.trim_matches(|character: char| !character.is_alphanumeric());
    let may_move = !PATTERNS.not_a_move.is_match(name);
    let mut meanings = PATTERNS.words.iter().filter(|(meaning, _)| may_move || *meaning != Meaning::Moves);
    meanings.find(|(_, words)| words.is_match(name)).map(|(meaning, _)| *meaning)
}

pub fn kind_of(control: &Control) -> EffectKind {
    use EffectKind::*;
    let meanings: Vec<Meaning> = control.name.split(" | ").filter_map(meaning_of).collect();
    let said = meanings.iter().filter_map(|meaning| if let Meaning::Does(kind) = meaning { Some(*kind) } else { None });
    let said = said.fold(Unspecified, paddock_shared::effect::strictest);
    let signs_up = meanings.contains(&Meaning::SignsUp) || control.asks_new_password || control.passwords > 1;
    // A password beside "Confirm" may guard anything, so only a form that asks for nothing else signs in.
    let is_sign_in_form = control.submits && !signs_up && control.is_login_only();
    let by_address =
        PATTERNS.addresses.iter().find(|(_, address)| control.submits && address.is_match(&control.action));
    match said {
        // "Buy now" and "Pay invoice" links lead to a checkout. A link that deletes may really do so.
        Pay | Order | Send if control.is_link => Submit,
        Send if is_sign_in_form => Repeatable,
        Send | Unspecified
            if control.submits && control.asks_card && !meanings.contains(&Meaning::Moves) && !signs_up =>
        {
            Pay
        }
        Pay | Order | Send | Delete => said,
        _ if meanings.is_empty() && PATTERNS.deleting_icon.is_match(&control.icon) => Delete,
        _ if !meanings.contains(&Meaning::Moves)
            && let Some((kind, _)) = by_address =>
        {
            *kind
        }
        Repeatable if !signs_up => Repeatable,
        _ if is_sign_in_form => Repeatable,
        _ => Submit,
    }
}

impl Control {
    fn is_login_only(&self) -> bool {
        !self.asks_card && self.fields <= 3 && self.asks_login && self.passwords == 1
    }
}

#[cfg(test)]
mod tests {
    use EffectKind::*;

    use super::*;

    fn button(name: &str) -> Control {
        Control { name: name.to_owned(), submits: true, ..Control::default() }
    }

    /// The names are model-labelled.
    #[test]
    fn a_buttons_name_gives_its_kind_in_each_language() {
        for (kind, names) in [
            (
                Pay,
                "Pay now;Pay $12.00;🔒 Confirm and pay;Submit payment;Review and pay;Jetzt bezahlen;Überweisen;Payer 12 €;Pagar ahora;Confirmar pagamento;今すぐ支払う;立即支付;确认付款",
            ),
            (
                Order,
                "Place order;Place your order;Order;Buy now;Complete purchase;Book now;Zahlungspflichtig bestellen;Jetzt kaufen;Passer la commande;Realizar pedido;Finalizar compra;注文を確定する;提交订单",
            ),
            (
                Delete,
                "Delete;Yes, delete it;Remove item;Cancel order;Close account;Konto löschen;Supprimer;Eliminar;Excluir conta;削除する;删除",
            ),
            (Send, "Send;Send message;Publish;Nachricht senden;Envoyer;Enviar mensaje;送信する;发送"),
            (Repeatable, "Sign in;Log In;Login;Se connecter;Iniciar sesión;ログイン;登录"),
            (
                Submit,
                "Continue to payment;Proceed to checkout;Order history;Order by price;Payment methods;Pay later;My orders;PayPal;Cancel;Add to cart;Save;Sign up;Postcode lookup;Remove filter;\
                Weiter zur Zahlung;Bestellverlauf;Continuer vers le paiement;Historique des commandes;Continuar al pago;Ir a pagar;Ir para o pagamento;Meus pedidos;お支払いに進む;注文履歴;去支付;支付方式;我的订单;",
            ),
        ] {
            for name in names.split(';') {
                assert_eq!(kind_of(&button(name)), kind, "{name:?}");
            }
        }
    }

    #[test]
    fn the_form_speaks_where_the_name_does_not() {
        let login = |name| Control { passwords: 1, fields: 2, asks_login: true, ..button(name) };
        for (control, kind) in [
            (Control { asks_card: true, ..button("Confirm") }, Pay),
            (Control { asks_card: true, ..button("Continue") }, Submit),
            (Control { action: "/items/7/delete/".into(), ..button("Yes") }, Delete),
            (Control { is_link: true, submits: false, ..button("Buy now") }, Submit),
            (Control { icon: "fa-trash-can".into(), ..button("") }, Delete),
            (Control { icon: "undelete".into(), ..button("") }, Submit),
            (login("Anmelden"), Repeatable),
            (login("Create account"), Submit),
            (login("Delete my account"), Delete),
            (Control { asks_login: false, ..login("Confirm") }, Submit),
            (Control { asks_login: false, ..login("Send") }, Send),
        ] {
            assert_eq!(kind_of(&control), kind, "{control:?}");
        }
    }
}

//! The `paddock.v1` API: generated types, their descriptors, and their JSON form.

use std::{fmt, sync::LazyLock};

use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor, MethodDescriptor};

#[allow(clippy::large_enum_variant)]
mod generated {
    tonic::include_proto!("paddock.v1");
}
pub mod json;

pub use generated::*;

/// The encoded `FileDescriptorSet` of the API, with comments.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The largest message on any call: room for a step's two pictures or a checkpoint.
pub const MAX_MESSAGE_BYTES: usize = 32 << 20;

static POOL: LazyLock<DescriptorPool> =
    LazyLock::new(|| DescriptorPool::decode(DESCRIPTORS).expect("the build wrote valid descriptors"));

/// A message that can be handled by reflection.
pub trait Described: Message + Default + Sized {
    /// The message's full name.
    const NAME: &str;

    fn descriptor() -> MessageDescriptor {
        POOL.get_message_by_name(Self::NAME).expect("the name is of a generated message")
    }

    fn to_dynamic(&self) -> DynamicMessage {
        DynamicMessage::decode(Self::descriptor(), self.encode_to_vec().as_slice())
            .expect("a message decodes under its own descriptor")
    }
}

macro_rules! described {
    ($($name:ident),*) => {$(
        impl Described for $name {
            const NAME: &str = concat!("paddock.v1.", stringify!($name));
        }
    )*};
}

/// As in `RunService.GetRun`.
pub fn method(name: &str) -> Option<MethodDescriptor> {
    let (service, method) = name.split_once('.')?;
    POOL.get_service_by_name(&format!("paddock.v1.{service}"))?.methods().find(|known| known.name() == method)
}

/// Every reason, the unspecified one included.
pub fn every_reason() -> impl Iterator<Item = Reason> {
    let values = POOL.get_enum_by_name("paddock.v1.Reason").expect("the name is of a generated enum");
    values.values().filter_map(|value| value.number().try_into().ok()).collect::<Vec<_>>().into_iter()
}

described!(
    ApiKey,
    AuditEvent,
    CancelRunRequest,
    CancelRunsResponse,
    CheckPageRequest,
    CheckPageResponse,
    CheckReport,
    CreateKeyResponse,
    DirectoryChange,
    GetCallerResponse,
    GetFileRequest,
    GetFleetResponse,
    GetPagePartRequest,
    GetPagePartResponse,
    GetRunRequest,
    ListRunsRequest,
    ListRunsResponse,
    ListStepsRequest,
    ListStepsResponse,
    Member,
    Organisation,
    PageRequest,
    ReadJob,
    ReadPageRequest,
    ReadPageResponse,
    Recording,
    RotateVaultResponse,
    Run,
    RunFilter,
    RunSpec,
    Saved,
    Step,
    StepRecord,
    StoredRun,
    StoredSession,
    SubmitRunRequest,
    UnknownEffect,
    VisitRecord,
    WatchRunRequest
);

macro_rules! confidential {
    ($($name:ident),*) => {$(
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(concat!(stringify!($name), " { .. }"))
            }
        }
    )*};
}
confidential!(Secret, TypeAction, Checkpoint, Prompt, Header, CreateKeyResponse, GetSessionResponse, PutSessionRequest);

/// An enum whose values also go by short words: `EFFECT_STATE_NOT_SENT` is `not_sent`.
pub trait Word: Sized {
    fn word(&self) -> String;
    fn from_word(word: &str) -> Option<Self>;
}

macro_rules! words {
    ($($name:ident $prefix:literal),*) => {$(
        impl Word for $name {
            fn word(&self) -> String {
                self.as_str_name()[$prefix.len()..].to_ascii_lowercase()
            }

            fn from_word(word: &str) -> Option<Self> {
                Self::from_str_name(&format!("{}{}", $prefix, word.to_ascii_uppercase()))
            }
        }
    )*};
}
words!(
    RunStatus "RUN_STATUS_",
    PageCheck "PAGE_CHECK_",
    Severity "SEVERITY_",
    Reason "REASON_",
    EffectKind "EFFECT_KIND_",
    EffectState "EFFECT_STATE_",
    RequestFate "REQUEST_FATE_",
    ModelRole "MODEL_ROLE_",
    Role "ROLE_",
    SavedKind "SAVED_KIND_"
);

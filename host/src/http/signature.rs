//! What a route takes and gives, as the types of its handler say.

use std::marker::PhantomData;

use axum::{
    Json,
    extract::{Path, Request, State},
    http::HeaderMap,
    response::{IntoResponse, NoContent, Response},
};
use schemars::{JsonSchema, Schema, SchemaGenerator};

pub type SchemaFn = fn(&mut SchemaGenerator) -> Schema;

#[derive(Default)]
pub struct Signature {
    /// The schemas of objects whose fields are the query parameters.
    pub query: Vec<SchemaFn>,
    pub has_preconditions: bool,
    pub body: Vec<Content>,
    /// Whether a client may still be sending the body when it is refused.
    pub has_large_body: bool,
    /// Empty for an answer without a body.
    pub answer: Vec<Content>,
}

/// One form that a body can have.
pub struct Content {
    pub media_type: &'static str,
    pub schema: Option<SchemaFn>,
}

/// A type that stands for the forms of a body.
pub trait Media {
    fn contents() -> Vec<Content>;
}

impl<T: JsonSchema> Media for Json<T> {
    fn contents() -> Vec<Content> {
        vec![Content { media_type: "application/json", schema: Some(SchemaGenerator::subschema_for::<T>) }]
    }
}

/// Either of two forms.
impl<A: Media, B: Media> Media for (A, B) {
    fn contents() -> Vec<Content> {
        A::contents().into_iter().chain(B::contents()).collect()
    }
}

macro_rules! media_without_schema {
    ($($name:ident = $media_type:literal;)+) => {
        $(pub enum $name {}

        impl Media for $name {
            fn contents() -> Vec<Content> {
                vec![Content { media_type: $media_type, schema: None }]
            }
        })+
    };
}

media_without_schema! {
    Csv = "text/csv";
    OpenMetrics = "application/openmetrics-text";
    PlainText = "text/plain";
    Script = "text/javascript";
Wasm = "application/wasm";
    Xml = "application/xml";
}

pub type ModuleBytes = (Wasm, Script);

/// An answer that its handler has encoded, as the media `M`.
pub struct Encoded<M>(Response, PhantomData<fn() -> M>);

impl<M> Encoded<M> {
    pub fn new(response: impl IntoResponse) -> Self {
        Self(response.into_response(), PhantomData)
    }
}

impl<M> IntoResponse for Encoded<M> {
    fn into_response(self) -> Response {
        self.0
    }
}

/// An argument or a result of a handler.
pub trait Described {
    fn describe(_: &mut Signature) {}
}

impl<S> Described for State<S> {}
impl<T> Described for Path<T> {}
impl Described for HeaderMap {}
impl Described for Request {}
impl Described for NoContent {}

impl<T: Described, E> Described for std::result::Result<T, E> {
    fn describe(signature: &mut Signature) {
        T::describe(signature);
    }
}

impl<T: JsonSchema> Described for Json<T> {
    fn describe(signature: &mut Signature) {
        signature.answer = Self::contents();
    }
}

/// The answer about work that goes on after it.
pub struct Accepted<T>(pub T);

impl<T: serde::Serialize> IntoResponse for Accepted<T> {
    fn into_response(self) -> Response {
        (hyper::StatusCode::ACCEPTED, Json(self.0)).into_response()
    }
}

impl<T: JsonSchema> Described for Accepted<T> {
    fn describe(signature: &mut Signature) {
        Json::<T>::describe(signature);
    }
}

impl<M: Media> Described for Encoded<M> {
    fn describe(signature: &mut Signature) {
        signature.answer = M::contents();
    }
}

/// `Arguments` is the tuple by which axum tells handlers of different arity apart.
pub trait DescribedHandler<Arguments> {
    fn signature() -> Signature;
}

macro_rules! described_handlers {
    ($(($($argument:ident),*))+) => {
        $(impl<H, F, M, $($argument: Described),*> DescribedHandler<(M, $($argument),*)> for H
        where
            H: FnOnce($($argument),*) -> F,
            F: Future<Output: Described>,
        {
            fn signature() -> Signature {
                let mut signature = Signature::default();
                $($argument::describe(&mut signature);)*
                F::Output::describe(&mut signature);
                signature
            }
        })+
    };
}

described_handlers! { () (A) (A, B) (A, B, C) (A, B, C, D) (A, B, C, D, E) (A, B, C, D, E, G) }

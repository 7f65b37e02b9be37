//! The dry run: ingest's matching and delivery's pipeline, with the commit and the send left out.

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Serialize;

use super::{InspectError, Summary, input::Case};
use crate::{
    catalog::Tenant,
    model::{Invalid, Name, ShortId},
    pipeline::{DraftModules, FilterRun, Outcome, Pipeline, Processed, Work},
    rule::{Rule, Subject},
    sandbox::HostFault,
    target::{Message, Operation},
};

const MAX_ANSWER_BYTES: usize = 32 << 20;
/// About what a rule's result takes besides its reason, logs and message.
const RESULT_BYTES: usize = 200;

#[derive(Serialize)]
pub struct Report {
    results: Vec<EventResult>,
}

#[derive(Serialize)]
struct EventResult {
    event: Option<Summary>,
    /// Why ingest would count the record as invalid.
    #[serde(skip_serializing_if = "Option::is_none")]
    invalid: Option<String>,
    rules: Vec<RuleResult>,
}

#[derive(Serialize)]
struct RuleResult {
    rule: Name,
    outcome: &'static str,
    reason: Option<String>,
    reason_code: Option<&'static str>,
    filters: Vec<FilterRun>,
    message: Option<ShownMessage>,
}

#[derive(Serialize)]
struct ShownMessage {
    target: Name,
    operation: Operation,
    content_type: String,
    #[serde(flatten)]
    body: Body,
    key: String,
    route: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    routing_key: Option<String>,
    headers: BTreeMap<String, String>,
}

#[derive(Serialize)]
enum Body {
    #[serde(rename = "body")]
    Text(String),
    #[serde(rename = "body_base64")]
    Binary(String),
}

pub struct DryRun<'a> {
    pub pipeline: &'a Pipeline,
    /// With the drafts laid over it.
    pub tenant: &'a Tenant,
    pub modules: &'a DraftModules,
}

impl DryRun<'_> {
    pub async fn run(&self, cases: Vec<Result<Case, Invalid>>) -> Result<Report, InspectError> {
        let (mut results, mut bytes) = (Vec::new(), 0);
        for case in cases {
            let case = match case {
                Ok(case) => case,
                Err(reason) => {
                    results.push(EventResult { event: None, invalid: Some(reason.to_string()), rules: Vec::new() });
                    continue;
                }
            };
            let winners = self.tenant.route(&Subject::new(&case.event, case.source.as_ref()));
            let mut rules = Vec::new();
            for rule in self.tenant.rules.values() {
                let result = self.one(rule, &case, &winners).await?;
                bytes += result.bytes();
                if bytes > MAX_ANSWER_BYTES {
                    let message =
                        format!("the answer would be over {MAX_ANSWER_BYTES} bytes; try fewer events, or `isolated`");
                    return Err(Invalid::whole(message).into());
                }
                rules.push(result);
                tokio::task::consume_budget().await;
            }
            results.push(EventResult { event: Some((&case.shown).into()), invalid: None, rules });
        }
        Ok(Report { results })
    }

    async fn one(&self, rule: &Rule, case: &Case, winners: &[&Arc<Rule>]) -> Result<RuleResult, HostFault> {
        let Case { event, shown, source } = case;
        let result = |outcome, why: Option<(&'static str, String)>| {
            let (reason_code, reason) = why.unzip();
            RuleResult { rule: rule.name().clone(), outcome, reason, reason_code, filters: Vec::new(), message: None }
        };
        let checked = self.tenant.check(rule, &Subject::new(event, source.as_ref()));
        let target = match checked {
            Ok(target) => target,
            Err(miss) => return Ok(result("no_match", Some((miss.code(), miss.explain(rule.spec(), shown))))),
        };
        if let Some(winner) = winners.iter().find(|winner| winner.delivers_like(rule) && winner.name() != rule.name()) {
            let reason = format!("the rule `{}` sends it through the same filters to the same target", winner.name());
            return Ok(result("duplicate", Some(("duplicate", reason))));
        }

        let chain = Arc::new(self.pipeline.chain(self.tenant, &rule.revision, self.modules).await?);
        // The id is in no body, and is not shown.
        let work = vec![Work { chain, id: ShortId([0; 16]), event: event.clone() }];
        let processed = self.pipeline.process(self.tenant.id, target, work).await.pop();
        let Processed { filters, outcome } =
            processed.ok_or_else(|| HostFault("the pipeline gave no result".to_owned()))??;
        let result = match outcome {
            Outcome::Deliver(message) => {
                RuleResult { message: Some(show(&target.name, *message)), ..result("deliver", None) }
            }
            Outcome::Drop(why) => result("drop", Some((why.code, why.reason))),
            Outcome::Error(why) => result("error", Some((why.code, why.reason))),
        };
        Ok(RuleResult { filters, ..result })
    }
}

fn show(target: &Name, message: Message) -> ShownMessage {
    let Message { operation, content_type, body, key, route, routing_key, headers, .. } = message;
    let body =
        String::from_utf8(body.into()).map_or_else(|error| Body::Binary(STANDARD.encode(error.as_bytes())), Body::Text);
    ShownMessage {
        target: target.clone(),
        operation,
        content_type: content_type.into_owned(),
        body,
        key,
        route,
        routing_key,
        headers,
    }
}

impl RuleResult {
    fn bytes(&self) -> usize {
        let logs: usize = self.filters.iter().flat_map(|run| &run.logs).map(|line| line.message.len() + 32).sum();
        let message = self.message.as_ref().map_or(
            0,
            |ShownMessage { body: Body::Text(body) | Body::Binary(body), key, headers, .. }| {
                body.len() + key.len() + headers.values().map(String::len).sum::<usize>()
            },
        );
        RESULT_BYTES + self.reason.as_ref().map_or(0, String::len) + logs + message
    }
}

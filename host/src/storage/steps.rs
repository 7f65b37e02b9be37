//! A POST that is too large for one commit. It goes in steps, between other tenants' commits, and still whole or not at
//! all.
//!
//! Each step is first staged, where nothing sees it. One small commit then accepts the POST. After that each step is
//! applied and unstaged in one commit, by this node or, if it fails, by [`finish_left_over`].

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

use super::{
    Append, BacklogFull, NewEvent, Outbox, Portion, Result, StorageError,
    format::{appends, intake, packed::ANYONE},
    queue::Weight,
};
use crate::{api::OnFull, id::TenantId};

/// Staging writes each event twice, so a POST of this weight still goes in one commit.
const WHOLE_BYTES: usize = 1536 << 10;
const STEP_BYTES: usize = 256 << 10;
/// No node that is alive takes this long to stage a POST.
pub const ABANDONED: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StepId {
    pub post: i64,
    pub number: i64,
}

#[async_trait]
pub trait Staging: Outbox {
    /// Step 0 also starts its POST.
    async fn stage_step(&self, weight: Weight, owner: TenantId, step: StepId, packed: Vec<u8>) -> Result<()>;

    /// Says whether the POST was still there to accept.
    async fn accept_post(&self, post: i64) -> Result<bool>;

    /// Forgets a POST that is applied, or was not accepted. Its steps go soon after.
    async fn forget_post(&self, post: i64) -> Result<()>;

    /// Forgets the POSTs that were started before `abandoned` and never accepted. Returns the accepted ones that were
    /// started before `overdue`, oldest first, each with the owner of its source.
    async fn left_over_posts(&self, abandoned: Timestamp, overdue: Timestamp) -> Result<Vec<(i64, TenantId)>>;

    /// The first step of a POST that has yet to be applied.
    async fn next_step(&self, post: i64) -> Result<Option<(StepId, Vec<u8>)>>;
}

pub fn needs_steps(append: &Append) -> bool {
    append.events.len() > 1 && Weight::of_append(append).bytes > WHOLE_BYTES
}

/// Does what [`Outbox::append`] does, for a source of `owner`. Until the POST is accepted, it stops unless `may_go_on`.
pub async fn append(
    storage: &dyn Staging,
    owner: TenantId,
    whole: Append,
    may_go_on: impl Fn() -> bool,
) -> Result<Result<(), BacklogFull>> {
    // This may be a sender's second try after a node has died. The rest of the first must not come after it.
    for (post, _) in
        storage.left_over_posts(Timestamp::MIN, Timestamp::MAX).await?.into_iter().filter(|(_, its)| *its == owner)
    {
        finish(storage, post).await?;
    }

    let demands = if whole.on_full == OnFull::Refuse { intake::demands(&whole.events) } else { Vec::new() };
    let inquire = || whole.with(Vec::new(), 0, Portion::Inquiry(demands.clone()));
    let [before, after] = [inquire(), inquire()];
    // Asked first too, so that a refusal is quick and writes nothing.
    if let Err(full) = storage.append(before).await? {
        return Ok(Err(full));
    }

    let post = fastrand::i64(1..);
    let steps = split(whole, post);
    for (id, step) in &steps {
        storage.stage_step(Weight::of_append(step), owner, *id, pack(step)).await?;
        if !may_go_on() {
            storage.forget_post(post).await?;
            return Err(StorageError::Transient("the tenant was suspended or deleted".to_owned()));
        }
    }
    if let Err(full) = storage.append(after).await? {
        return storage.forget_post(post).await.map(|()| Err(full));
    }
    if !storage.accept_post(post).await? {
        return Err(StorageError::Transient("the POST took too long to store".to_owned()));
    }
    for (_, step) in steps {
        storage.append(step).await.map(drop)?;
    }
    storage.forget_post(post).await.map(Ok)
}

/// Applies what is left of the accepted POSTs that are older than `overdue`, and drops the others that are older than
/// `abandoned`. It does no harm if their own node is still at work.
pub async fn finish_left_over(storage: &dyn Staging, abandoned: Duration, overdue: Duration) -> Result<()> {
    // With no age, a clock that has stepped back must not hide any.
    let before = |age: Duration| if age.is_zero() { Timestamp::MAX } else { Timestamp::now() - age };
    for (post, _) in storage.left_over_posts(before(abandoned), before(overdue)).await? {
        finish(storage, post).await?;
    }
    Ok(())
}

async fn finish(storage: &dyn Staging, post: i64) -> Result<()> {
    while let Some((id, packed)) = storage.next_step(post).await? {
        let step = appends::unpack(ANYONE, &packed)
            .inspect_err(|error| tracing::error!(%error, "a part of a POST that was never acknowledged is lost"));
        // Applying a step without events only removes its row.
        let step = step.ok().and_then(|mut step| step.pop()).unwrap_or_else(|| appends::stand_in(Vec::new()));
        storage.append(Append { portion: Portion::Step(id), ..step }).await.map(drop)?;
    }
    storage.forget_post(post).await
}

pub(super) fn pack(step: &Append) -> Vec<u8> {
    appends::pack(ANYONE, std::slice::from_ref(step))
}

fn split(mut whole: Append, post: i64) -> Vec<(StepId, Append)> {
    let mut events = std::mem::take(&mut whole.events).into_iter().peekable();
    let mut steps = Vec::new();
    while events.peek().is_some() {
        let mut bytes = 0;
        let mut has_room = |event: &NewEvent| {
            let before = bytes;
            bytes += Weight::bytes_of(event);
            before == 0 || bytes <= STEP_BYTES
        };
        let some = std::iter::from_fn(|| events.next_if(&mut has_room)).collect();
        let id = StepId { post, number: steps.len() as i64 };
        let unclaimed = std::mem::take(&mut whole.unclaimed);
        steps.push((id, whole.with(some, unclaimed, Portion::Step(id))));
    }
    steps
}

impl Append {
    pub(super) fn with(&self, events: Vec<NewEvent>, unclaimed: u64, portion: Portion) -> Self {
        Self {
            source: self.source.clone(),
            on_full: self.on_full,
            received_at: self.received_at,
            events,
            unclaimed,
            portion,
        }
    }
}

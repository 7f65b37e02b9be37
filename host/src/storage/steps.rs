//! A POST that is too large for one commit. It goes in steps, between other tenants' commits, and still whole or not at
//! all.
//!
//! Each step is first staged, where nothing sees it. One small commit then accepts the POST. After that each step is
//! applied and unstaged in one commit, by this node or, if it fails, by [`finish_left_over`].

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

use super::{
    Append, BacklogFull, Outbox, Portion, Result, StorageError,
    format::{appends, packed::ANYONE},
    queue::Weight,
};
use crate::id::TenantId;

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

/// A part of a POST, as it is staged.
pub(super) struct Step {
    pub weight: Weight,
    pub packed: Vec<u8>,
}

impl Step {
    pub fn of(append: &Append) -> Self {
        let mut packed = appends::pack(ANYONE, std::slice::from_ref(append));
        // The compressor leaves room for its worst case.
        packed.shrink_to_fit();
        Self { weight: Weight::of_append(append), packed }
    }
}

/// Does what [`Outbox::append`] does. `inquiry` makes the append that asks whether the backlogs have room.
pub(super) async fn append(
    storage: &dyn Staging,
    owner: TenantId,
    steps: Vec<Step>,
    mut inquiry: impl FnMut() -> Append,
    may_go_on: impl Fn() -> bool,
) -> Result<Result<(), BacklogFull>> {
    // This may be a sender's second try after a node has died. The rest of the first must not come after it.
    for (post, post_owner) in storage.left_over_posts(Timestamp::MIN, Timestamp::MAX).await? {
        if post_owner == owner {
            finish(storage, post).await?;
        }
    }

    // Room is checked before staging as well as after it, so that a refusal is quick and writes nothing.
    if let Err(full) = storage.append(inquiry()).await? {
        return Ok(Err(full));
    }

    let post = fastrand::i64(1..);
    let ids = (0..).map(|number| StepId { post, number });
    for (id, step) in ids.clone().zip(&steps) {
        storage.stage_step(step.weight, owner, id, step.packed.clone()).await?;
        if !may_go_on() {
            storage.forget_post(post).await?;
            return Err(StorageError::Transient("the tenant was suspended or deleted".to_owned()));
        }
    }
    if let Err(full) = storage.append(inquiry()).await? {
        return storage.forget_post(post).await.map(|()| Err(full));
    }
    if !storage.accept_post(post).await? {
        return Err(StorageError::Transient("the POST took too long to store".to_owned()));
    }
    for (id, step) in ids.zip(steps) {
        apply(storage, id, &step.packed).await?;
    }
    storage.forget_post(post).await.map(Ok)
}

/// Applies what is left of the accepted POSTs that are older than `overdue`, and drops the others that are older than
/// `abandoned`. It does no harm if their own node is still at work.
pub async fn finish_left_over(storage: &dyn Staging, abandoned: Duration, overdue: Duration) -> Result<()> {
    // An age of zero means every POST, even if the clock has stepped back since the POST started.
    let before = |age: Duration| if age.is_zero() { Timestamp::MAX } else { Timestamp::now() - age };
    for (post, _) in storage.left_over_posts(before(abandoned), before(overdue)).await? {
        finish(storage, post).await?;
    }
    Ok(())
}

async fn finish(storage: &dyn Staging, post: i64) -> Result<()> {
    while let Some((id, packed)) = storage.next_step(post).await? {
        apply(storage, id, &packed).await?;
    }
    storage.forget_post(post).await
}

async fn apply(storage: &dyn Staging, id: StepId, packed: &[u8]) -> Result<()> {
    let step = appends::unpack(ANYONE, packed)
        .inspect_err(|error| tracing::error!(%error, "a part of a POST that was never acknowledged is lost"));
    // Applying a step without events only removes its row.
    let step = step.ok().and_then(|mut step| step.pop()).unwrap_or_else(|| appends::stand_in(Vec::new()));
    storage.append(Append { portion: Portion::Step(id), ..step }).await.map(drop)
}

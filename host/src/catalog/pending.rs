use crate::{
    model::{Invalid, Name},
    target::Target,
};
impl Target {
    pub fn arn(&self, region: &str) -> String {
        format!(
            "arn:minio:sqs:{region}:{}:{}",
            self.common.arn_id.as_deref().unwrap_or(self.name.bare()),
            self.common.kind.as_str()
        )
    }
    pub fn parse_shared(
        tenant: &Name,
        name: Name,
        given: serde_json::Map<String, serde_json::Value>,
    ) -> Result<Self, Invalid> {
        Self::parse(tenant, name, given)
    }
    pub fn check_separates_tenants(&self) -> Result<(), Invalid> {
        Err(Invalid::new("tenants", "takes one tenant"))
    }
}

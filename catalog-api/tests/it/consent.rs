//! The routes that need a provider, on a service that says back what it was asked.

use std::sync::Arc;

use catalog_api::Api;
use connector_core::{
    Subject, TenantId, async_trait,
    catalog::{Timestamp, ToolLimits},
    connection::{
        Approval, ApprovedTool, Authorization, Connection, ConnectionError, ConnectionQuery, ConnectionService,
        NewConnection, OfferedTool, Status,
    },
    mcp::Definition,
};
use serde_json::json;

use crate::{Client, api, nowhere};

struct Echo;

type Outcome<T> = Result<T, ConnectionError>;

#[async_trait]
impl ConnectionService for Echo {
    async fn authorize(&self, tenant: &TenantId, id: &str, return_url: Option<&str>) -> Outcome<Authorization> {
        if id == "down" {
            return Err(ConnectionError::Upstream("the provider failed".into()));
        }
        Ok(Authorization {
            launch_url: format!("{tenant} {id} {return_url:?}"),
            expires_at: Timestamp::UNIX_EPOCH,
        })
    }

    async fn confirm(&self, tenant: &TenantId, id: &str, code: &str, subject: Option<&Subject>) -> Outcome<Connection> {
        Ok(Connection {
            id: format!("{tenant} {id} {code}"),
            tenant: tenant.clone(),
            subject: subject.cloned(),
            connector_id: "full".into(),
            revision: 1,
            scheme: "oauth2_code".into(),
            inputs: [].into(),
            status: Status::Connected,
            created_at: Timestamp::UNIX_EPOCH,
        })
    }

    async fn tools(&self, _: &TenantId, _: &str) -> Outcome<Vec<OfferedTool>> {
        let definition = Definition::new("t", "", json!({}));
        let previous = ApprovedTool {
            exposed_as: "e".into(),
            connector_id: "full".into(),
            definition: definition.clone(),
            digest: "old".into(),
            limits: ToolLimits::default(),
        };
        Ok(vec![OfferedTool {
            definition,
            digest: "new".into(),
            exposed_as: "e".into(),
            approved: false,
            previous: Some(previous),
        }])
    }

    async fn create(&self, _: &TenantId, _: NewConnection) -> Outcome<Connection> {
        unreachable!()
    }

    async fn list(&self, _: &TenantId, _: &ConnectionQuery) -> Outcome<Vec<Connection>> {
        unreachable!()
    }

    async fn get(&self, _: &TenantId, _: &str) -> Outcome<Connection> {
        unreachable!()
    }

    async fn delete(&self, _: &TenantId, _: &str) -> Outcome<()> {
        unreachable!()
    }

    async fn unpin(&self, _: &TenantId, _: &str) -> Outcome<()> {
        unreachable!()
    }

    async fn approvals(&self, _: &TenantId, _: &str) -> Outcome<Vec<Approval>> {
        unreachable!()
    }

    async fn approve_after(&self, _: &TenantId, _: &str, _: Vec<Approval>, _: &str) -> Outcome<Vec<Approval>> {
        unreachable!()
    }

    async fn approve(&self, _: &TenantId, _: &str, _: Vec<Approval>) -> Outcome<Vec<Approval>> {
        unreachable!()
    }
}

fn client() -> Client {
    Client::new(
        Api {
            connections: Arc::new(Echo),
            ..api(&nowhere())
        }
        .router(),
    )
}

#[tokio::test]
async fn a_consent_begins_with_or_without_a_body() {
    let client = client();
    let path = "connections/c1/authorizations";
    assert_eq!(
        client
            .post(path, json!({ "return_url": "https://app.example/" }))
            .await
            .expect(201),
        json!({ "launch_url": r#"acme c1 Some("https://app.example/")"#, "expires_at": "1970-01-01T00:00:00.000Z" })
    );
    for answer in [
        client.post(path, json!({})).await,
        client.send("POST", path, None, "").await,
    ] {
        assert_eq!(answer.expect(201)["launch_url"], "acme c1 None");
    }
    client.send("POST", path, None, "return_url=x").await.error(415);
    client.post(path, json!({ "redirect": "x" })).await.error(400);
    assert_eq!(
        client
            .post("connections/down/authorizations", json!({}))
            .await
            .error(502),
        "the provider failed"
    );
}

#[tokio::test]
async fn a_confirmation_passes_on_its_code_and_subject() {
    for subject in [None, Some("ann")] {
        let body = json!({ "code": "k", "subject": subject });
        let confirmed = client().post("connections/c1/confirmations", body).await.expect(200);
        assert_eq!(
            (&confirmed["id"], confirmed["subject"].as_str()),
            (&json!("acme c1 k"), subject)
        );
    }
}

#[tokio::test]
async fn a_changed_tool_comes_with_its_approved_definition() {
    let tool = &client().get("connections/c1/tools").await.expect(200)["items"][0];
    assert_eq!(
        (&tool["digest"], &tool["previous"]["digest"]),
        (&json!("new"), &json!("old"))
    );
}

//! Who is let in, and what is answered.

use std::future::pending;

use rmcp::{
    ClientLifecycleMode, ClientServiceExt,
    model::{CallToolRequestParams, ProtocolVersion},
};
use serde_json::json;

use crate::fixture::{Answer, call, caller, post, send, server};

#[tokio::test]
async fn a_request_needs_a_caller_and_no_origin_but_an_allowed_one() {
    let status = async |server: mcp_server::McpServer, request: http::request::Builder| {
        let request = request.body(call("echo", json!({})).to_string()).unwrap();
        Answer::of(server.answer(request).await).await.status
    };
    let from = |origin| post().extension(caller("acme")).header("origin", origin);
    let for_the_app = || server().with_allowed_origins(["https://app.example.com"]);
    assert_eq!(status(server(), post()).await, 401);
    assert_eq!(status(server(), from("https://app.example.com")).await, 403);
    assert_eq!(status(for_the_app(), from("https://app.example.com")).await, 200);
    assert_eq!(status(for_the_app(), from("https://other.example.com")).await, 403);
    assert_eq!(status(server().with_origins_unchecked(), from("null")).await, 200);
}

#[tokio::test]
async fn instructions_are_replaced_for_all_clones_but_those_with_their_own() {
    let told = async |server: &mcp_server::McpServer| {
        let initialize = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {} });
        let answer = send(server, &caller("acme"), initialize).await;
        answer.json["result"].as_object().unwrap().get("instructions").cloned()
    };
    assert_eq!(told(&server()).await, None);
    let first = server().with_instructions("Old.");
    let clone = first.clone();
    let with_own = first.clone().with_instructions("Own.");
    assert_eq!(told(&clone).await, Some(json!("Old.")));

    first.set_instructions("New.");
    assert_eq!(told(&clone).await, Some(json!("New.")));
    assert_eq!(told(&with_own).await, Some(json!("Own.")));
    first.set_instructions(" \n");
    assert_eq!(told(&clone).await, None);
}

#[tokio::test]
async fn an_id_that_is_null_or_no_integer_is_an_invalid_request() {
    for id in [json!(null), json!(1.5), json!(true), json!([1])] {
        let message = json!({ "jsonrpc": "2.0", "id": id, "method": "tools/list" });
        let answer = send(&server(), &caller("acme"), message).await;
        assert_eq!(
            (answer.status, &answer.json["error"]["code"]),
            (400, &json!(-32600)),
            "{id}"
        );
    }
}

#[tokio::test]
async fn a_note_is_a_second_block() {
    let answer = send(&server(), &caller("acme"), call("echo", json!({ "note": "More." }))).await;
    let blocks = json!([{ "type": "text", "text": r#"{"note":"More."}"# }, { "type": "text", "text": "More." }]);
    assert_eq!(answer.json["result"], json!({ "content": blocks, "isError": false }));
}

#[tokio::test]
async fn a_number_that_would_be_rounded_is_refused() {
    let message = call("echo", json!({ "n": "N" }))
        .to_string()
        .replace(r#""N""#, "123456789012345678901234567890");
    let answer = send(&server(), &caller("acme"), message).await;
    assert!(answer.text().contains("more digits"), "{}", answer.json);
}

#[tokio::test]
async fn rmcp_s_client_lists_and_calls_over_lines_in_either_era() {
    let modern = ClientLifecycleMode::Discover {
        preferred_versions: vec![ProtocolVersion::LATEST],
    };
    for lifecycle in [modern, ClientLifecycleMode::Initialize] {
        let (ours, theirs) = tokio::io::duplex(8192);
        let serving = tokio::spawn(async move {
            let (reader, writer) = tokio::io::split(ours);
            let server = server().with_name("shop", "2");
            server.serve_lines(&caller("acme"), reader, writer, pending()).await
        });
        let client = ().serve_with_lifecycle(theirs, lifecycle).await.unwrap();
        assert_eq!(client.peer_info().unwrap().server_info.as_ref().unwrap().name, "shop");

        let tools = client.list_all_tools().await.unwrap();
        assert_eq!(tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>(), ["echo"]);
        assert_eq!(tools[0].annotations.as_ref().unwrap().read_only_hint, Some(true));
        let result = client.call_tool(CallToolRequestParams::new("echo")).await.unwrap();
        assert_eq!(result.content[0].as_text().unwrap().text, "{}");
        assert!(client.call_tool(CallToolRequestParams::new("secret")).await.is_err());

        client.cancel().await.unwrap();
        serving.await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn a_tool_s_text_goes_into_its_own_block_whatever_the_id_and_the_note_say() {
    for odd in [r#""text":""#, r#""text"#, "text", r#"\"text":"""#] {
        let arguments = json!({ "note": odd });
        let mut message = call("echo", arguments.clone());
        message["id"] = odd.into();
        let answer = send(&server(), &caller("acme"), message).await;
        assert_eq!(answer.json["id"], odd);
        assert_eq!(answer.text(), arguments.to_string());
        assert_eq!(answer.json["result"]["content"][1]["text"], odd);
    }
}

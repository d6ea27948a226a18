//! `coldframe mcp`: the jailed tools and the witness, for any MCP client.

mod proposal;
mod tools;
mod worker;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread;

use anyhow::{Result, anyhow};
use coldframe_broker::policy;
use coldframe_driver::MCP_MODEL;
use coldframe_floor::policy::{Layer, Policy};
use coldframe_protocol::Input;
use coldframe_protocol::call::ToolCall;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ElicitRequest, Implementation, InputRequest,
    InputRequiredResult, ListToolsResult, PaginatedRequestParams, ProtocolVersion, ServerCapabilities,
    ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::{Mutex, oneshot};

use self::tools::Handling;
use self::worker::{Done, Job};
use crate::flags::TaskArgs;
use crate::printable::notice;
use crate::rpc_input::replace_bad_lines;

pub fn run(args: TaskArgs) -> Result<ExitCode> {
    let workspace = args.workspace.open()?;
    // The client's own agent has the user's request, so there is nothing to route or draft.
    let (system1, model) = (Some("off".into()), Some(MCP_MODEL.into()));
    let flags = Layer { no_review: Some(true), system1, model, ..args.task.layer() };
    let policy = policy::load(&workspace, &flags)?.reporting(notice);
    replace_bad_lines("{}")?;
    let (jobs, inbox) = mpsc::channel();
    let cancel = Arc::new(AtomicBool::new(false));
    let server = Server { policy, jobs: Mutex::new(jobs), cancel: cancel.clone() };
    thread::scope(|scope| {
        scope.spawn(|| worker::work(&workspace, &flags, inbox, &cancel));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        let served = runtime.block_on(serve(server));
        // This drops the server, and with it the sender, which is how the worker learns that the client has left.
        runtime.shutdown_background();
        cancel.store(true, Ordering::SeqCst);
        served.map(|()| ExitCode::SUCCESS)
    })
}

async fn serve(server: Server) -> Result<()> {
    match server.serve(rmcp::transport::stdio()).await {
        Ok(running) => Ok(running.waiting().await.map(drop)?),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(anyhow!("the client did not open an MCP session: {error}")),
    }
}

struct Server {
    policy: Policy,
    /// Held for the length of a call, so calls run one at a time, in the order they came.
    jobs: Mutex<Sender<Job>>,
    cancel: Arc<AtomicBool>,
}

impl Server {
    /// `None` if the call was cancelled before its turn came, or the worker has gone.
    async fn submit(
        &self,
        call: ToolCall,
        answer: Option<Input>,
        context: &RequestContext<RoleServer>,
    ) -> Option<Done> {
        let jobs = context.ct.run_until_cancelled(self.jobs.lock()).await?;
        let (reply, mut replied) = oneshot::channel();
        let client = context.client_info().map_or_else(|| "a client".into(), |client| client.name.clone());
        jobs.send(Job { call, client, answer, reply }).ok()?;
        if let Some(result) = context.ct.run_until_cancelled(&mut replied).await {
            return result.ok();
        }
        self.cancel.store(true, Ordering::SeqCst);
        let result = replied.await;
        self.cancel.store(false, Ordering::SeqCst);
        result.ok()
    }

    /// Carries out a call, and puts any proposal at which it stops to the user, if the client can.
    async fn carry_out(
        &self,
        call: ToolCall,
        answer: Option<Input>,
        context: &RequestContext<RoleServer>,
    ) -> Option<CallToolResponse> {
        let Done { result, waiting } = self.submit(call.clone(), answer, context).await?;
        let can_ask =
            context.client_capabilities().and_then(|it| it.elicitation).is_some_and(|it| it.supports_form());
        let Some(draft) = waiting.filter(|_| can_ask) else { return Some(result.into()) };
        let question = proposal::question(&draft);
        // From this version on a server asks nothing itself. The client calls again, with the answer.
        if context.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28) {
            let asked = [(draft.hash, InputRequest::Elicitation(ElicitRequest::new(question)))];
            return Some(InputRequiredResult::from_input_requests(asked.into()).into());
        }
        let answered = context.ct.run_until_cancelled(context.peer.create_elicitation(question)).await?;
        Some(match answered.ok().and_then(|answered| proposal::answer(draft.hash, answered)) {
            Some(answer) => self.submit(call, Some(answer), context).await?.result.into(),
            None => result.into(),
        })
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("coldframe", env!("CARGO_PKG_VERSION")))
            .with_instructions(tools::instructions(&self.policy))
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::all()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let handling = tools::handling(&request.name, request.arguments.unwrap_or_default(), &self.policy)?;
        let mut responses = request.input_responses.into_iter().flatten();
        let answer =
            responses.next().map(|(hash, it)| proposal::answer(hash, serde_json::from_value(it).ok()?));
        let response = match (handling, answer) {
            (Handling::Answered(result), _) => Some(result.into()),
            // The user closed the form.
            (Handling::InTask(call), Some(None)) => {
                self.submit(call, None, &context).await.map(|it| it.result.into())
            }
            (Handling::InTask(call), answer) => self.carry_out(call, answer.flatten(), &context).await,
        };
        response.ok_or_else(|| ErrorData::internal_error("the call was not carried out", None))
    }
}

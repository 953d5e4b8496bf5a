//! `serve`: the report, its loops and iterations, the status and the metrics over HTTP. It changes nothing.

pub mod guard;
mod http;

use std::net::TcpListener;
use std::sync::Mutex;

use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::time::Wall;
use loopwarden_core::base::when::parse_past;

use self::guard::Guard;
use self::http::{Request, Response};
use crate::context::Context;
use crate::drive::report::iteration::{detail, look_up, running_iteration};
use crate::probe::zones::SystemZones;
use crate::view::report::html::{self, Kind};
use crate::view::report::{Report, USUAL_PERIOD};
use crate::view::show::page::Size;
use crate::view::snapshot::Selection;
use crate::view::snapshot::Snapshot;
use crate::{sys, view};

const HTML: &str = "text/html; charset=utf-8";
const JSON: &str = "application/json";
const METRICS: &str = "text/plain; version=0.0.4; charset=utf-8";

pub fn serve(context: &Context, only: Option<&LoopName>, listener: &TcpListener, guard: &Guard) {
    sys::share_one_heap();
    let site = Site { context, only, page_lock: Mutex::new(()) };
    http::serve(listener, &|request| guard.refusal(request).unwrap_or_else(|| site.answer(request)));
}

struct Site<'a> {
    context: &'a Context,
    only: Option<&'a LoopName>,
    /// One page at a time bounds the memory.
    page_lock: Mutex<()>,
}

impl Site<'_> {
    fn answer(&self, request: &Request) -> Response {
        if !matches!(request.method.as_str(), "GET" | "HEAD") {
            return Response::refusal("405 Method Not Allowed", "this server is read-only")
                .with_header("Allow: GET, HEAD");
        }
        let segments: Vec<&str> = request.path.split_terminator('/').collect();
        let page = match segments[..] {
            [""] => self.overview(request),
            ["", "loops", name] => self.loop_page(request, name),
            ["", "loops", name, "iterations", number] => self.iteration_page(name, number),
            ["", "live.js"] => return Response::ok("text/javascript", include_str!("../templates/live.js").into()),
            ["", "api", "status"] => return Response::ok(JSON, sys::console::json_line(&self.snapshot())),
            ["", "metrics"] => return Response::ok(METRICS, view::metrics::render(&self.snapshot())),
            _ => Err(not_found("there is /, /loops/LOOP, /loops/LOOP/iterations/N, /api/status and /metrics")),
        };
        page.map_or_else(|refusal| refusal, |page| Response::ok(HTML, page))
    }

    fn overview(&self, request: &Request) -> Result<String, Response> {
        let since = request.parameter("since");
        let from = start_of(since.as_deref())?;
        let selection = self.only.cloned().map_or(Selection::All, Selection::Loop);
        let _lock = sys::locked(&self.page_lock);
        let report = Report::of(self.context, selection, self.names().collect(), from, false);
        Ok(html::render(&report, Kind::Overview { since: since.as_deref() }))
    }

    fn loop_page(&self, request: &Request, name: &str) -> Result<String, Response> {
        let name = self.served_name(name)?;
        let since = request.parameter("since");
        let from = start_of(since.as_deref())?;
        let before = request.parameter("before").map(|number| number.parse()).transpose();
        let before = before.map_err(|_| bad_request("before: it is not the number of an iteration"))?;
        let _lock = sys::locked(&self.page_lock);
        let report = Report::of_one_loop(self.context, &name, from);
        if report.history.loops.is_empty() && report.history.incidents.is_empty() && report.status.errors.is_empty() {
            return Err(not_found(&format!("there is no loop `{name}`")));
        }
        Ok(html::render(&report, Kind::Loop { name: name.as_str(), since: since.as_deref(), before }))
    }

    fn iteration_page(&self, name: &str, number: &str) -> Result<String, Response> {
        let name = self.served_name(name)?;
        let number = number.parse().map_err(|_| not_found("that is not the number of an iteration"))?;

        let _lock = sys::locked(&self.page_lock);
        let lookup = look_up(self.context, &name, Some(number));
        let missing = || not_found(&format!("`{name}` has no iteration {number}, or it is no longer kept"));
        let event = lookup.found.or(lookup.skipped).ok_or_else(missing)?;
        let state = self.context.state_of(&name);
        let last = running_iteration(&state).or(lookup.last).unwrap_or(number);
        Ok(detail(self.context, &name, event, Size::OWN_PAGE).page(last))
    }

    /// A valid name is safe as part of a path.
    fn served_name(&self, text: &str) -> Result<LoopName, Response> {
        let name = text.parse().ok().filter(|name| self.only.is_none_or(|only| only == name));
        name.ok_or_else(|| not_found("there is no such loop"))
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot::of(self.context, self.names())
    }

    fn names(&self) -> impl Iterator<Item = LoopName> {
        Snapshot::names(self.context).into_iter().filter(|name| self.only.is_none_or(|only| only == name))
    }
}

fn start_of(since: Option<&str>) -> Result<Wall, Response> {
    let start = parse_past(since.unwrap_or(USUAL_PERIOD), sys::wall(), &SystemZones);
    start.map_err(|error| bad_request(&format!("since: {error}")))
}

fn bad_request(why: &str) -> Response {
    Response::refusal("400 Bad Request", why)
}

fn not_found(why: &str) -> Response {
    Response::refusal("404 Not Found", why)
}

//! Several hosts: etcd, Prometheus and Alertmanager, all real.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Stdio;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, IsCa, KeyPair};
use serde_json::{Value, json};

use crate::etcd::Etcd;
use crate::project::{Background, Project, eventually};
use crate::receiver::{Receiver, fetch, free_port};
use crate::select::{LANES, pick};

fn contrib() -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../contrib").display().to_string()
}

fn host(name: &str, config: &str, etcd: &Etcd) -> Project {
    Project::with_config(&format!("host = \"{name}\"\n{config}\n{}", etcd.table()))
}

#[test]
fn sixteen_workers_never_share_a_task_through_the_death_of_the_leader_with_a_real_etcd() {
    let mut etcd = Etcd::of(3);
    let project = host(
        "box",
        "tick = \"1s\"\n[selector]\nttl = \"20s\"\ncool_down = \"0s\"\n[tasks]\nchecklist = \"TODO.md\"",
        &etcd,
    );
    project.write("TODO.md", (0..10).map(|n| format!("- [ ] t{n}\n")).collect::<String>());
    // The kernel lets go of the lock when its holder dies, however it dies.
    let agent = r#"exec 9> "../lock-$LOOPWARDEN_PICK"; flock -n 9 || echo "$LOOPWARDEN_PICK" >> ../held-twice
        echo "$LOOPWARDEN_PICK $LOOPWARDEN_STATE_DIR" >> ../worked
        case $LOOPWARDEN_STATE_DIR in */doomed) sleep 600;; *) sleep 0.4;; esac"#;
    let start = |name: &str| {
        project.start(&format!("run --interval 300ms --max-noops 0 --max-attempts 0 --state-dir ../{name}"), agent)
    };
    let worked = || {
        project
            .read("../worked")
            .lines()
            .map(|line| line.split_once(' ').unwrap())
            .map(|(task, by)| (task.to_owned(), by.to_owned()))
            .collect::<Vec<_>>()
    };

    let doomed = start("doomed");
    eventually("the first worker has a task", || worked().len() == 1);
    let mut others: Vec<Background> = (1..16).map(|n| start(&format!("w{n}"))).collect();
    eventually("work is under way", || worked().len() > 60);
    etcd.kill_leader();
    let before = worked().len();
    eventually("work goes on", || worked().len() > before + 60);

    let task = &worked()[0].0;
    let takers = |task: &str| worked().iter().filter(|(own, _)| own == task).count();
    assert_eq!(takers(task), 1);
    drop(doomed);
    // One is enough to wait for its lease to run out.
    others.truncate(1);
    project.run("next --all --state-dir ../other").says(&format!("{task}: claimed by app on box"));
    eventually("the dead worker's task comes back", || takers(task) > 1);
    assert_eq!(project.read("../held-twice"), "");
    let workers: BTreeSet<String> = worked().into_iter().map(|(_, worker)| worker).collect();
    assert!(workers.len() > 9);
}

#[test]
fn a_cover_on_one_host_closes_the_lane_on_another_with_a_real_etcd() {
    let etcd = Etcd::of(1);
    let [here, there] = ["here", "there"].map(|name| host(name, LANES, &etcd));
    here.run_script("cover sweep", "exit 1").exits(1);
    there.run("covered sweep").exits(1);
    here.run("cover sweep -- true").exits(0);
    there.run("covered sweep").exits(0).says("gates.timer already ran it");
    assert_eq!([pick(&there, "--claim"), pick(&here, "--claim")], ["docs", ""]);
    here.run("next").says("claimed by app on there");
    there.run("done docs --outcome noop").exits(0);
    here.run("next").exits(1).says("cooling down");

    let other = Project::with_config(&format!("{LANES}{}", etcd.table().replace("\"app\"", "\"app/claims\"")));
    assert_eq!(pick(&other, "--claim"), "sweep");
}

#[test]
fn a_run_that_is_cut_off_ends_its_iteration_and_waits_with_a_real_etcd() {
    let etcd = Etcd::of(1);
    let project = host("box", "tick = \"100ms\"\n[selector]\nttl = \"4s\"\n[lane.only]", &etcd);
    let _run = project.start("run --interval 0", "echo started; sleep 600");
    project.wait_for_text("../out", "started\n");
    let member = etcd.members[0].as_ref().unwrap();
    member.signal("STOP");
    eventually("the iteration has ended", || project.outcomes() == ["interrupted"]);
    assert!(project.logged("iteration", "reason")[0].contains("could not be renewed"));
    member.signal("CONT");
    eventually("it works again", || project.read("../out").matches("started\n").count() == 2);
}

#[test]
fn without_etcd_nothing_is_claimed_and_supervision_goes_on() {
    let claims = format!("[claims]\netcd = [\"http://127.0.0.1:{}\"]", free_port());
    let project = Project::with_config(&format!(
        "project = \"app\"\n{LANES}[loop.app]\nheartbeat = \"beat\"\nhang_after = \"1s\"\n{claims}"
    ));
    project.run("next --claim").exits(2).says("etcd cannot be reached, so no claim is granted");
    project.run("run --once --loop other -- touch ran").exits(0).says("skipped").says("etcd cannot be reached");
    assert!(!project.dir.join("ran").exists());
    project.run("gate").exits(0);
    project.run("cover sweep -- true").exits(0).says("stays open on other hosts");
    project.run("covered sweep").exits(0);
    eventually("the hang is seen", || project.run("watch --once --json").json()["loops"][0]["state"] == "hung");
    Project::with_config(&format!("{LANES}{claims}")).run("next").exits(2).says("add project =");
}

#[test]
fn a_login_and_a_dead_first_endpoint_with_a_real_etcd() {
    let etcd = Etcd::of(1);
    etcd.post(0, "auth/user/add", json!({ "name": "root", "password": "hunter22" }));
    etcd.post(0, "auth/role/add", json!({ "name": "root" }));
    etcd.post(0, "auth/user/grant", json!({ "user": "root", "role": "root" }));
    etcd.post(0, "auth/enable", json!({}));
    let table = etcd.table().replace("[\"", &format!("[\"http://127.0.0.1:{}\", \"", free_port()));
    let project = Project::with_config(&format!("[lane.only]\n{table}"));
    project.run("next --claim").exits(2).says("etcd refuses");
    project.configure(&format!("[lane.only]\n{table}user = \"root\"\npassword_file = \"password\""));
    project.write("password", "wrongpass\n");
    assert!(!project.run("next --claim").exits(2).says("authentication failed").stderr.contains("wrongpass"));
    project.write("password", "hunter22\n");
    assert_eq!(pick(&project, "--claim"), "only");
}

#[test]
fn tls_with_a_client_certificate_with_a_real_etcd() {
    let project = Project::new();
    let mut authority = CertificateParams::new([]).unwrap();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let mut member = CertificateParams::new(["127.0.0.1".into()]).unwrap();
    member.distinguished_name = DistinguishedName::new();
    member.distinguished_name.push(rcgen::DnType::OrganizationName, "fleet");
    project.write("ca.pem", authority.pem());
    project.write("cert.pem", member.signed_by(&key, &authority).unwrap().pem());
    project.write("key.pem", key.serialize_pem());
    let files = [("trusted-ca", "ca"), ("cert", "cert"), ("key", "key")]
        .map(|(flag, name)| format!("--{flag}-file={}/{name}.pem", project.dir.display()));
    let etcd = Etcd::start(1, "https", &[&files[..], &["--client-cert-auth".into()]].concat());

    let with = |keys: &str| {
        project.configure(&format!("[lane.only]\n{}{keys}", etcd.table()));
        project.run("next --claim")
    };
    eventually("a claim is granted", || {
        with("ca_file = \"ca.pem\"\ncert_file = \"cert.pem\"\nkey_file = \"key.pem\"").code == 0
    });
    with("ca_file = \"ca.pem\"").exits(2).says("no claim is granted");
    with("cert_file = \"cert.pem\"\nkey_file = \"key.pem\"").exits(2).says("certificate");
}

fn server(project: &Project, program: &str, line: &str) -> (Background, String) {
    let address = format!("127.0.0.1:{}", free_port());
    let mut command = project.program(program);
    command.args(line.split(' ')).arg(format!("--web.listen-address={address}")).stderr(Stdio::null());
    let server =
        Background(command.spawn().unwrap_or_else(|_| panic!("{program} is not installed; scripts/test installs it")));
    eventually("it is ready", || {
        fetch(&format!("http://{address}/-/ready"), None).is_some_and(|(status, _)| status == 200)
    });
    (server, format!("http://{address}"))
}

fn get(url: &str) -> Value {
    serde_json::from_str(&fetch(url, None).unwrap().1).unwrap()
}

#[test]
fn the_metrics_the_rules_and_the_dashboard_with_a_real_prometheus() {
    let channel = "[[notify]]\nname = 'a \"quoted\\ name'\nkind = \"command\"\ncommand = [\"false\"]";
    let project =
        Project::with_config(&format!("{LANES}[loop.app]\nheartbeat = \"beat\"\nhang_after = \"1s\"\n{channel}"));
    project.run("cover sweep -- true").exits(0);
    project.run("run --once --loop other -- true").exits(0);
    project.run("beat").exits(0);
    let _watcher = project.start("watch", "");
    let (_serve, url) = crate::serve::start(&project, "");
    project.wait_for_state("app", "hung");
    project.shell("loopwarden status --prometheus > metrics && promtool check metrics < metrics").exits(0);
    project.shell(&format!("promtool test rules {}/prometheus/alerts.test.yml", contrib())).exits(0);

    let job = json!({ "job_name": "a", "static_configs": [{ "targets": [url.replace("http://", "")] }] });
    let scrape = json!({ "global": { "scrape_interval": "1s" }, "scrape_configs": [job] });
    project.write("../prometheus.yml", scrape.to_string());
    let (_prometheus, url) =
        server(&project, "prometheus", "--config.file=../prometheus.yml --storage.tsdb.path=../data");
    let ask = |query: &str| {
        let query = percent_encoding::utf8_percent_encode(query, percent_encoding::NON_ALPHANUMERIC);
        get(&format!("{url}/api/v1/query?query={query}"))["data"]["result"][0]["value"][1].clone()
    };
    eventually("the hang is scraped", || ask(r#"loopwarden_loop_state{loop="app",state="hung"}"#) == "1");
    assert_eq!(ask(r#"sum(loopwarden_iterations_total{loop="other"})"#), "1");
    assert_eq!(ask("loopwarden_outbox_pending"), "1");

    let dashboard: Value =
        serde_json::from_str(&project.read(format!("{}/grafana/dashboard.json", contrib()))).unwrap();
    let panels = dashboard["panels"].as_array().unwrap();
    for target in panels.iter().flat_map(|panel| panel["targets"].as_array().unwrap()) {
        let query = target["expr"].as_str().unwrap().replace("$instance", ".*").replace("$__range", "1h");
        eventually(&format!("{query} has data"), || ask(&query).is_string());
    }
    let rules = project.read(format!("{}/prometheus/alerts.yml", contrib()));
    let words = rules.split(|c: char| !c.is_alphanumeric() && c != '_');
    for metric in words.filter(|word| word.starts_with("loopwarden_")) {
        assert!(ask(metric).is_string(), "{metric}");
    }
}

#[test]
fn a_hang_is_kept_alive_and_resolved_with_a_real_alertmanager() {
    let project = Project::new();
    project.write(
        "../alertmanager.yml",
        json!({ "route": { "receiver": "none" }, "receivers": [{ "name": "none" }] }).to_string(),
    );
    let line = "--config.file=../alertmanager.yml --storage.path=../data --cluster.listen-address=";
    let (_alertmanager, url) = server(&project, "prometheus-alertmanager", line);
    let channel = format!("[[notify]]\nkind = \"alertmanager\"\nurl = \"{url}\"");
    project.configure(&format!(
        "host = \"box\"\ntick = \"100ms\"\n[loop.app]\nheartbeat = \"beat\"\nhang_after = \"1s\"\n{channel}"
    ));
    let _watcher = project.start("watch", "");
    let alerts = || get(&format!("{url}/api/v2/alerts"));

    eventually("the alert is there", || alerts()[0].is_object());
    let first = alerts()[0].clone();
    assert_eq!(
        first["labels"],
        json!({ "alertname": "Loopwarden", "host": "box", "loop": "app", "cause": "hung", "severity": "critical" })
    );
    eventually("it is sent again", || alerts()[0]["endsAt"].as_str() > first["endsAt"].as_str());
    project.run("quiet 1h").exits(0);
    eventually("it is resolved", || alerts() == json!([]));
}

#[test]
fn a_claim_whose_answer_was_lost_while_another_host_took_a_turn_still_stands_with_a_real_etcd() {
    let etcd = Etcd::of(1);
    let target = etcd.urls[0].clone();
    let other = host("other", "[lane.y]", &etcd);
    let relay = Receiver::answering(move |request, earlier| {
        let path = request.head.split(' ').nth(1).unwrap();
        let answer = fetch(&format!("{target}{path}"), Some(&request.json.to_string())).unwrap().1;
        if path.ends_with("txn") && !earlier.iter().any(|earlier| earlier.head.contains("txn")) {
            other.run("next --claim").exits(0);
            return ("503", r#"{"code":14,"message":"leader changed"}"#.into());
        }
        ("200", answer)
    });
    let first = Project::with_config(&format!("[lane.x]\n{}", etcd.table().replace(&etcd.urls[0], &relay.url)));
    assert_eq!([pick(&first, "--claim"), pick(&host("third", "[lane.x]", &etcd), "--claim")], ["x", ""]);
}

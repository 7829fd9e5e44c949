use serde_json::{Value, json};
use yanetes_e2e::api::{self, Door, bearer, with_passport};
use yanetes_e2e::command::{command, finish, run};
use yanetes_e2e::install::SYSTEM;
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::{eventually_eq, operator};

#[test]
fn every_route_gives_exactly_what_rbac_does() {
    let shop = Namespace::new("api");
    let other = shop.neighbour("api-other");
    let roles =
        [(&shop, "viewer", "view"), (&shop, "editor", "edit"), (&shop, "owner", "admin"), (&other, "owner", "admin")];
    let mut callers = vec![["X-Nobody: here".to_owned(), "Authorization: Bearer invented".to_owned()]];
    for (home, name, role) in roles.into_iter().chain([(&shop, "on-call", "yanetes:on-call")]) {
        let account = home.account(name, role);
        callers.push([bearer(home, name), with_passport(&account)]);
    }
    let founder = format!("{}-founder", shop.namespace);
    run(&format!("kubectl create clusterrole {founder} --verb create --resource namespaces")).ok();
    run(&format!(
        "kubectl create clusterrolebinding {founder} --clusterrole {founder} --serviceaccount {}:viewer",
        shop.namespace
    ))
    .ok();
    shop.owner.ya("enable search tracker captcha").ok();
    shop.owner.ya("plus on").ok();
    shop.owner.ya("approve API-1").ok();

    // A 404 or a 409 comes from the service itself, so the caller was let in.
    let expected = [
        // nobody, viewer, editor, owner, another namespace's owner, on call
        ("search/pods", json!({}), [401, 200, 200, 200, 403, 403]),
        ("search/proxy", json!({"service": "absent", "method": "GET", "path": "/"}), [401, 403, 404, 404, 403, 403]),
        ("plus/redeem", json!({"requestId": "a", "points": 1}), [401, 403, 403, 409, 403, 403]),
        ("captcha/problem", json!({}), [401, 403, 200, 200, 403, 403]),
        ("captcha/answer", json!({"answer": 0}), [401, 403, 409, 409, 403, 403]),
        ("tracker/take", json!({"ticket": "API-1"}), [401, 403, 200, 200, 403, 403]),
        ("tracker/release", json!({}), [401, 403, 200, 200, 403, 403]),
        ("tracker/incident", json!({"reason": "fire"}), [401, 403, 403, 403, 403, 200]),
    ];
    for (way, replica) in operator::replicas().iter().enumerate() {
        let door = Door::open(replica);
        let about: Vec<u16> = callers.iter().map(|caller| door.call(&caller[way], "/v1/about", None).0).collect();
        assert_eq!(about, [401, 200, 200, 200, 200, 200]);
        for (route, body, codes) in &expected {
            let answers: Vec<_> =
                callers.iter().map(|caller| door.post(&caller[way], &shop.namespace, route, body.clone())).collect();
            assert_eq!(answers.iter().map(|(code, _)| *code).collect::<Vec<_>>(), codes, "{route}: {answers:#?}");
        }
        assert_eq!(door.call(&callers[0][1], "/v1/about", None).0, 401);
        // Everyone signed in has these rights, or has them somewhere else.
        for (verb, group, resource) in [
            ("get", "", "pods"),
            ("create", "authorization.k8s.io", "selfsubjectaccessreviews"),
            ("create", "yanetes.io", "passports"),
            ("create", "", "services/proxy"),
            ("create", "", "namespaces"),
        ] {
            let body = json!({"ticket": "API-1", "write": {"verb": verb, "group": group, "resource": resource}});
            assert_eq!(door.post(&callers[1][way], &shop.namespace, "tracker/take", body).0, 403, "{resource}");
        }
    }
    run(&format!("kubectl delete clusterrole,clusterrolebinding {founder}")).ok();
}

#[test]
fn ya_needs_only_a_kubeconfig_of_any_kind() {
    let shop = Namespace::new("kubeconfigs");
    shop.account("reader", "view");
    let token = shop.kubectl("create token reader").ok();
    let credential =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token}});
    let plugin = json!({"apiVersion": credential["apiVersion"], "command": "echo", "args": [credential.to_string()], "interactiveMode": "Never"});
    let own = run("kubectl config view --raw --minify --flatten -o json").json();
    let administrator = run("kubectl auth whoami -o jsonpath={.status.userInfo.username}").ok();
    let reader = format!("system:serviceaccount:{}:reader", shop.namespace);

    let folder = tempfile::tempdir().unwrap();
    for (user, name) in [
        (own["users"][0]["user"].clone(), &administrator),
        (json!({"token": token}), &reader),
        (json!({"exec": plugin}), &reader),
    ] {
        let (mut config, file) = (own.clone(), folder.path().join("config"));
        config["users"][0]["user"] = user;
        std::fs::write(&file, config.to_string()).unwrap();
        let mut doctor = command(&format!("ya -n {} doctor", shop.namespace));
        doctor.env("KUBECONFIG", file).env("XDG_CACHE_HOME", folder.path());
        finish("ya doctor", doctor, "").says(&[&format!("knows you as {name}")]);
    }
    let readers = |passport: &&Value| passport["spec"]["username"] == reader.as_str();
    assert_eq!(shop.list("passports").iter().filter(readers).count(), 1, "the passport is reused");
    for kept in folder.path().join("ya/passports").read_dir().unwrap() {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&kept.unwrap().metadata().unwrap()) & 0o077, 0);
    }
}

#[test]
fn the_proxy_is_open_for_the_apis_port_alone() {
    let _turn = Namespace::new("proxy-ports");
    let through = |service: &str, path: &str| {
        run(&format!("kubectl get --raw /api/v1/namespaces/{SYSTEM}/services/{service}/proxy{path} --as anybody"))
    };
    through("https:yanetes-api:api", "/v1/about").refused(&["does not say who it is from"]);
    for service in ["https:yanetes-webhook:webhook", "yanetes-metrics:metrics", "yanetes-api:api"] {
        through(service, "/metrics").refused(&["cannot get resource \"services/proxy\""]);
    }
}

#[test]
fn a_passport_holds_its_creators_identity_and_nothing_else() {
    let shop = Namespace::new("passport");
    let user = shop.user("traveller --as-group tourists");
    let true_one = api::passport(&user, &api::secret());
    for (field, lie) in [
        ("username", json!("admin")),
        ("uid", json!("1")),
        ("groups", json!(["tourists", "system:authenticated", "system:masters"])),
        ("groups", json!(["system:authenticated"])),
        ("extra", json!({"scopes": ["all"]})),
    ] {
        let mut forged = true_one.clone();
        forged["spec"][field] = lie;
        user.create(forged).refused(&["Passports: a passport must hold its creator's identity"]);
    }
    let mut lasting = true_one.clone();
    lasting["metadata"]["finalizers"] = json!(["example.test/never"]);
    user.create(lasting).refused(&["holds only its name"]);
    let store = |manager: &str, fields: Value| {
        let mut passport = true_one.clone();
        let entry = json!({"manager": manager, "operation": "Update", "apiVersion": "yanetes.io/v1", "fieldsType": "FieldsV1", "fieldsV1": fields});
        passport["metadata"]["managedFields"] = json!([entry]);
        user.create(passport).refused(&["holds only its name"]);
    };
    store("another", json!({"f:spec": {"f:data": {}}}));
    store("kubectl-create", json!({"f:data": {}}));
    store("kubectl-create", json!({"f:spec": {"f:extra": {"f:data": {}}}}));

    user.create(&true_one).ok();
    let name = true_one["metadata"]["name"].as_str().unwrap();
    user.kubectl("get passports").refused(&["forbidden"]);
    shop.kubectl(&format!(r#"patch passport {name} --type=merge -p '{{"spec": {{"username": "admin"}}}}'"#))
        .refused(&["cannot be changed"]);

    let flood = (0..70).map(|_| api::secret()).map(|secret| {
        let mut passport = true_one.clone();
        (passport["metadata"]["name"], passport["spec"]["secretHash"]) = (secret.as_str().into(), secret.into());
        passport.to_string()
    });
    user.create(flood.collect::<String>()).ok();
    eventually_eq(64, || {
        shop.list("passports").iter().filter(|passport| passport["spec"]["username"] == "traveller").count()
    });
    shop.kubectl(&format!("get passport {name}")).refused(&["not found"]);
}

#[test]
fn bad_input_to_the_api_is_refused_with_its_cause() {
    let shop = Namespace::new("api-input");
    shop.owner.ya("enable tracker").ok();
    let (owner, door) = (with_passport(&shop.owner), Door::open(&operator::replicas()[0]));
    let path = |route: &str| format!("/v1/namespaces/{}/{route}", shop.namespace);
    for (path, body, code, cause) in [
        (path("plus/redeem"), "{".into(), 400, "the body is malformed"),
        (path("plus/redeem"), "[".repeat(10_000), 400, "the body is malformed"),
        (path("plus/redeem"), r#"{"requestId": "a", "points": 1e30}"#.into(), 400, "expected i64"),
        (path("plus/redeem"), r#"{"requestId": "a", "point": 1}"#.into(), 400, "unknown field `point`"),
        (path("plus/redeem"), r#"{"requestId": "a\nb", "points": 1}"#.into(), 422, "is not a request ID"),
        (path("plus/redeem"), r#"{"requestId": "a", "points": -1}"#.into(), 422, "not a number of points"),
        (path("plus/redeem"), r#"{"requestId": "a", "points": 1}"#.into(), 409, "Plus: it is off"),
        (path("tracker/take"), r#"{"ticket": "../../secrets"}"#.into(), 422, "is not a ticket"),
        (path("nothing"), "{}".into(), 404, "no such route"),
        ("/v1/about".into(), "{}".into(), 405, "does not take this method"),
        ("/v1/namespaces/..%2Fkube-system/plus/redeem".into(), "{}".into(), 400, "is not a namespace's name"),
        ("/v1/namespaces/%FF/plus/redeem".into(), "{}".into(), 400, "is not a namespace's name"),
        (path("plus/redeem"), " ".repeat(2 << 20), 413, "over 16 KiB"),
    ] {
        let (status, answer) = door.call(&owner, &path, Some(&body));
        assert!(
            status == code && answer["message"].as_str().is_some_and(|text| text.contains(cause)),
            "{path}: {status} {answer}"
        );
    }
    assert_eq!(shop.names("plusledgers"), [""; 0]);
}

use serde_json::json;
use yanetes_e2e::command::run;
use yanetes_e2e::namespace::Namespace;

fn clear(shop: &Namespace) {
    shop.names("releases.yanetes.io")
        .iter()
        .rev()
        .for_each(|name| drop(shop.kubectl(&format!("delete releases.yanetes.io {name}")).ok()));
}

/// The cluster has one chain, so this is one scenario.
#[test]
fn the_chain_takes_only_the_next_city() {
    let shop = Namespace::new("releases");
    clear(&shop);
    run("ya release --as anybody").says(&["no releases yet", "any letter"]);
    shop.owner.ya("release Магадан").refused(&["forbidden"]);
    for city in ["Магадан", "Находка", "Арзамас", "Снежинск", "Калининград"] {
        shop.ya(&format!("release {city}")).ok();
    }
    run("ya release --as anybody").says(&["release-0005   Калининград", "starts with «д»"]);
    shop.ya("release Москва")
        .refused(&["Releases: after Калининград comes a city that starts with «д»", "`ya release"]);
    shop.ya("release Dubna").refused(&["is not a city's name"]);
    shop.ya("release Дубна").ok();
    shop.ya("release АРЗАМАС").refused(&["Арзамас was already used, by release-0003"]);

    let release = |name: &str, city: &str| json!({"apiVersion": "yanetes.io/v1", "kind": "Release", "metadata": {"name": name}, "spec": {"city": city}});
    shop.create(release("release-0007", "Пермь")).refused(&["starts with «а»"]);
    shop.create(release("release-0009", "Абакан")).refused(&["must be named release-0007"]);
    shop.kubectl(r#"patch releases.yanetes.io release-0002 --type=merge -p '{"spec": {"city": "Норильск"}}'"#)
        .refused(&["keeps its city"]);
    shop.kubectl("delete releases.yanetes.io release-0002").refused(&["would break the chain"]);

    // None of them ends in «а», so the loser cannot simply come next.
    let racers = ["Абакан", "Азов", "Ачинск", "Астрахань", "Армавир", "Ангарск"];
    let runs = std::thread::scope(|scope| {
        racers.map(|city| scope.spawn(move || run(&format!("ya release {city}")))).map(|racer| racer.join().unwrap())
    });
    let losers: Vec<_> = runs.into_iter().filter(|run| !run.success).collect();
    assert_eq!(losers.len(), racers.len() - 1);
    losers.into_iter().for_each(|loser| loser.refused(&["Releases: "]));
    assert_eq!(shop.names("releases.yanetes.io").len(), 7);
    clear(&shop);
}

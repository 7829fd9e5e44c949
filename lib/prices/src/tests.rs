use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const HEADER: &str = "resource,price,per,currency,from,node label,storage class\n";

fn read(rows: &str) -> Result<PriceList, String> {
    PriceList::read(format!("{HEADER}{rows}").as_bytes()).map_err(|error| error.to_string())
}

#[test]
fn the_most_particular_price_holds_and_of_those_the_newest() {
    let list = read(
        "cpu,1,hour,USD\ncpu,2,hour,USD,2027-01-01\ncpu,3,hour,USD,2026-06-01,pool=spot\n\
         cpu,4,hour,USD,,\"pool=spot, zone=b\"\nstorage,730,month,USD,,,fast\nnvidia.com/gpu,48,day,USD",
    )
    .unwrap();
    for (resource, class, day, price) in [
        ("cpu", "", "2026-12-31", Some(1.0)),
        ("cpu", "pool=,zone=b", "2027-01-01", Some(2.0)),
        ("cpu", "pool=spot,zone=a", "2026-05-31", Some(1.0)),
        ("cpu", "pool=spot,zone=a", "2027-02-01", Some(3.0)),
        ("cpu", "pool=spot,zone=b", "2027-02-01", Some(4.0)),
        ("memory", "", "2027-02-01", None),
        ("storage", "storage class=fast", "2027-02-01", Some(1.0)),
        ("storage", "storage class=faster", "2027-02-01", None),
        ("nvidia_com_GPU", "", "2027-02-01", Some(2.0)),
    ] {
        let time = format!("{day}T00:00:00Z").parse().unwrap();
        assert_eq!(list.hourly(resource, class, time), price, "{resource} {class} {day}");
    }
    let unknown = |class| list.unknown_label("cpu", class, Timestamp::MAX);
    assert_eq!([unknown("pool=spot"), unknown("pool=,zone=")], [Some("zone"), None]);
}

#[test]
fn a_list_from_a_spreadsheet_reads_like_a_clean_one() {
    let clean = read("cpu,0.025,hour,EUR,2027-01-31,pool=Spot,\nloadbalancer,1460.5,month,EUR,,,").unwrap();
    for text in [
        "\u{feff}Prices for 2027;;;\r\n;;;\r\nResource;Price;Per;Currency;From;Node Labels;Notes\r\n\r\n\
         CPU;0,025 €;Hour;eur;31.01.2027;pool=Spot;cheap\r\nLoad balancer;1.460,50;Monthly;EUR;;;\r\n;;;;;;\r\n",
        "sep=\t\ncurrency\tPER\tresource\tprice\tfrom\tnode_label\rEUR\th\tcpu\t2.5E-02\t1/31/2027 0:00\t pool = Spot\r\
         EUR\tmo\tloadbalancer\t1\u{a0}460,5",
        "# By finance\n,resource,price,per,currency,from,nodeLabel,\n,cpu,\"€0.025\",hour,EUR,\"Jan 31, 2027\",pool=Spot,\n\
         ,loadbalancer,\"1,460.50\",month,EUR,,,",
    ] {
        let utf_16: Vec<u8> = [0xfeff]
            .into_iter()
            .chain(text.trim_start_matches('\u{feff}').encode_utf16())
            .flat_map(u16::to_le_bytes)
            .collect();
        assert_eq!(
            [PriceList::read(text.as_bytes()), PriceList::read(&utf_16)],
            [Ok(clean.clone()), Ok(clean.clone())]
        );
    }
}

#[test]
fn a_bad_list_is_refused_with_its_line_and_cause() {
    for (rows, cause) in [
        ("\r\n\ngpu,1,hour,USD", "line 4: the resource \"gpu\" is not"),
        ("cpu,-1,hour,USD", "line 2: the price \"-1\" is not a number"),
        ("cpu,NaN,hour,USD", "is not a number"),
        ("cpu,,hour,USD", "is not a number"),
        ("cpu,1.2.3,hour,USD", "is not a number"),
        ("cpu,\"1,500\",hour,USD", "can be read in two ways"),
        ("cpu,\"0,5\",hour,USD\nmemory,1.500,hour,USD", "line 3: the price \"1.500\" can be read in two ways"),
        ("cpu,0,5,hour,USD", "the per \"5\" is not hour"),
        ("cpu,1,hour,$", "three letters"),
        ("cpu,1,hour,USD,02/03/2027", "its day or its month first"),
        ("cpu,1,hour,USD,2026-11-31", "is not a day"),
        ("cpu,1,hour,USD,,spot", "is not KEY=VALUE"),
        ("cpu,1,hour,USD,,,fast", "only storage takes"),
        ("storage,1,hour,USD,,a=b", "is on no node"),
        ("cpu,1,hour,USD,,,,x", "is in no column"),
        ("cpu,1,hour,USD\nmemory,1,hour,EUR", "line 3: the currency is EUR"),
        ("cpu,1,hour,USD\nCPU,2,day,USD", "line 3: line 2 already"),
        ("#REF!,1,hour,USD", "line 2: the resource \"#REF!\""),
        ("cpu,1,hour,USD,,,\"fast\nmemory,1,hour,USD", "line 2: a quote is not closed"),
        ("", "it has 0 prices"),
        (&" ".repeat(MAX_BYTES), "over 256 KiB"),
    ] {
        assert!(read(rows).unwrap_err().contains(cause), "{rows:.80}: {:?}", read(rows));
    }
    for (text, cause) in [
        ("resource,price,currency", "line 1: the column \"per\" is missing"),
        ("resource,price,per,currency,lable", "the column \"lable\" is none of"),
        ("resource;price;per;currency\ncpu;1.500;month;EUR", "can be read in two ways"),
        ("PK\u{3}\u{4}", "save it as CSV"),
    ] {
        assert!(PriceList::read(text.as_bytes()).unwrap_err().to_string().contains(cause), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_cells_give_a_sound_price_or_a_line(price in "[0-9.,€e -]{0,9}", rest in "[0-9/.,\"Я=\n-]{0,14}") {
        match read(&format!("cpu,\"{price}\",hour,USD,{rest}")) {
            Ok(list) => prop_assert!((0.0..=1e12).contains(&list.prices[0].hourly)),
            Err(error) => prop_assert!(error.starts_with("line "), "{error}"),
        }
    }
}
